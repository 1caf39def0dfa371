"""A rough pronunciation for an English word that the lexicon lacks."""

from collections.abc import Callable

SPELLINGS = (
    "a:AE,b:B,c:K,d:D,e:EH,f:F,g:G,h:HH,i:IH,j:JH,k:K,l:L,m:M,n:N,o:AA,p:P,q:K,r:R,s:S,t:T,u:AH,v:V,w:W,x:K S,y:IY,"
    "z:Z,':,ai:EY,ay:EY,ch:CH,ck:K,ea:IY,ed:D,ee:IY,er:ER,ing:IH NG,ll:L,ly:L IY,ng:NG,oo:UW,ou:AW,ph:F,qu:K W,"
    "sh:SH,ss:S,th:TH,tt:T"
)
LETTERS = dict(entry.split(":") for entry in SPELLINGS.split(","))
SHORTEST_WORD = 4  # shorter entries are often abbreviations, which are spelt out
LONGEST_WORD = 40


def guess(word: str, look_up: Callable[[str], list[str]]) -> list[str]:
    """The phones of the fewest known words and letter groups that spell `word`. None for digits or other scripts."""
    if len(word) > LONGEST_WORD or not set(word) <= LETTERS.keys():
        return []
    best: list[tuple[int, list[str]]] = [(0, [])]  # for each beginning of the word: how many pieces, and their phones
    for end in range(1, len(word) + 1):
        ways = []
        for start, (count, phones) in enumerate(best):
            piece = word[start:end]
            if piece in LETTERS:
                ways.append((count + 1, phones + LETTERS[piece].split()))
            elif len(piece) >= SHORTEST_WORD and look_up(piece):
                ways.append((count + 1, phones + look_up(piece)))
        best.append(min(ways))
    return best[-1][1]
