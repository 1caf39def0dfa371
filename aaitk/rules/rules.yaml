# How the tongue, lips and jaw typically move for each speech sound.
# A language model wrote these values from textbook phonetics. None was measured, or fitted to EMA; docs/ready-models.md
# lists the few settings that were chosen on recordings.

# Each sound pulls the variables toward its targets, in mm from a neutral posture; x is forward and y is up.
# A weight in brackets says how hard it pulls (1 if none is given). With `.` the variable follows its neighbours.
# `lips` is closing apart from what the jaw does, and `round` is protrusion.
variables:    TD_x      TD_y      TB_x      TB_y      TT_x      TT_y      jaw       lips      round
sounds:
  # Vowels
  i:          5         4         5         6         2         -1        1         -1        -1
  ɪ:          2(.5)     1(.5)     2(.5)     2(.5)     1(.5)     -2(.5)    -.5(.5)   -1(.5)    -.5(.5)
  e:          3         0         3         1         1         -4        -2.5      -1.5      -1
  ɛ:          1         -2        1         -2        0         -4        -3        -1.5      -1
  æ:          1         -4        1         -4        0         -7        -5        -2        -1.5
  a ɶ:        -1        -5        -1        -6        -2        -7        -5.5      -2        -1
  ɐ ʌ:        -3        -3        -3        -5        -2        -4        -3        -1        -.5
  ɑ:          -4        -5        -4        -8        -4        -7        -5        -1        -.5
  ɔ ɒ:        -6        -3        -6        -8        -6        -6        -3        1         2
  o:          -6        -1        -6        -6        -6        -5        -2        1.5       2
  ʊ:          -4        1         -4        -2        -5        -2        -.5       1.5       2
  u:          -5        4         -5        -1        -6        -2        1         2.5       3
  ʉ:          -1        5         -1        3         -3        0         1.5       2         3
  y:          3         4         3         5         1         0         1.5       2.5       3
  ʏ ø:        1         1         2         2         0         -2        0         1.5       2.5
  œ ɵ ɞ:      0         -1        0         -1        -1        -3        -2        1         2
  ɨ:          0         2         0         2         0         0         1         -1        -.5
  ɯ:          -4        4         -3        0         -4        -2        1         -1        -.5
  ɤ:          -4        0         -4        -4        -4        -4        -1.5      -1        -.5
  ə ɘ ɜ:      -2(.5)    -2(.5)    -2(.5)    -3(.5)    -1(.5)    -2(.5)    -1.5(.5)  -.5(.5)   0(.5)
  ɚ ɝ:        -2        0         -4        2         -6        3         0         1         1.5
  # Lips
  p b m ʙ:    .         .         .         .         .         .         1         5(8)      .5(.6)
  ɸ β:        .         .         .         .         .         .         1         3.5(6)    .5(.6)
  f v ɱ ʋ:    .         .         .         .         .         .         1.5(2)    3(6)      -2(4)
  w ʍ:        -5(3)     3(3)      -5(2)     -2(2)     -6(2)     -2(1.4)   .5(1.4)   4(6)      3.5(6)
  ɥ:          3(3)      5(3)      3(3)      6(3)      1(2)      0(2)      1.5(2)    3(4)      3.5(6)
  # Tongue tip and blade
  θ ð:        2         -3        4(2)      -1(2)     7(6)      3.5(8)    .5(2)     -1(.6)    .
  t d:        1(.6)     0(.6)     2         2(3)      2(4)      6(14)     2.5(4)    .         .
  n:          1(.6)     -1(.6)    1(.8)     1(.8)     2(4)      6(6)      1(2)      .         .
  ɾ r ɺ:      -1(.6)    -1(.6)    -1(.8)    0(.8)     0(3)      5(4)      .5        .         .
  s z ts dz:  2(2)      -2(2)     3(3)      -1(3)     4(6)      3(6)      3.5(6)    -1        0(.4)
  l ɬ ɮ:      -1(.8)    -2        0         -2(1.2)   2(3)      7(8)      -1        .         .
  ɫ:          -4(2)     -3(2)     -3(2)     -5(2)     2(3)      3(3)      -1.5      .         .
  ʃ ʒ tʃ dʒ:  2(2)      1(2)      2(3)      5(4)      0(6)      6(6)      3.5(6)    -1.5(2)   2.5(2)
  ʂ ʐ ʈʂ ɖʐ:  0(1.4)    -1(1.4)   -1(2)     2(2)      -2(4)     7(6)      3(6)      -1(1.4)   1
  ʈ ɖ ɳ ɭ ɽ:  -1(.6)    -1(.6)    -2(1.4)   1(1.4)    -4(4)     8(6)      1(2)      .         .
  ɹ ɻ:        -2(2)     0(1.4)    -4(3)     2(2)      -6(4)     3(4)      0(1.4)    1(2)      1.5(2)
  # Tongue body
  ɕ ʑ tɕ dʑ:  5(3)      3(3)      5(4)      7(4)      3(4)      4(4)      3.5(6)    -1        .
  c ɟ ɲ ʎ:    4(3)      6(4)      4(4)      8(6)      1(2)      1(2)      1.5(2)    .         .
  j ʝ ç:      5(4)      5(4)      5(4)      7(4)      1(2)      0(2)      1.5(2)    .         .
  k g ɡ ŋ ɴ:  0         8(14)     0(.6)     4(4)      -2(.6)    -1(.6)    0(.6)     .         .
  x ɣ ɰ:      -2        5(4)      -2(.6)    1(1.4)    -3(.6)    -2(.6)    0(.6)     .         .
  q ɢ χ ʁ ʀ:  -5(3)     3(3)      -5(2)     -3(2)     -4        -3        -1(.6)    .         .
  ħ ʕ:        -6(3)     -5(3)     -4(2)     -6(2)     -3        -5        -4(2)     .         .
  # The larynx alone. In pʰ, the lips are thus shut for the first half and free for the second.
  h ɦ ʔ ʰ:    .         .         .         .         .         .         .         .         .
  # A pause. Talkers rest in different ways, so it pulls very little. The jaw comes up, and the lips relax.
  sil:        0(.01)    0(.01)    0(.01)    0(.01)    0(.01)    0(.01)    2(.1)     0(.1)     0(.1)

# Other alphabets, in the IPA of the table above. The sounds of one phone share its time equally.
# What follows a `/` is used before a vowel.
alphabets:
  arpabet:
    {AA: ɑ, AE: æ, AH: ə, AO: ɔ, AW: æo, AX: ə, AXR: ɚ, AY: ɑe, EH: ɛ, ER: ɝ, EY: ei, IH: ɪ, IX: ɨ, IY: i, OW: oʊ, OY: ɔe,
     UH: ʊ, UW: ʉ, UX: ʉ, B: b, CH: tʃ, D: d, DH: ð, DX: ɾ, EL: ɫ, EM: m, EN: n, F: f, G: g, HH: h, JH: dʒ, K: kʰ, L: ɫ/l, M: m,
     N: n, NG: ŋ, NX: n, P: pʰ, Q: ʔ, R: ɹ, S: s, SH: ʃ, T: tʰ, TH: θ, V: v, W: w, WH: ʍ, Y: j, Z: z, ZH: ʒ}
  pinyin:
    {b: p, p: pʰ, m: m, f: f, d: t, t: tʰ, n: n, l: l, g: k, k: kʰ, h: x, j: tɕ, q: tɕ, x: ɕ, zh: ʈʂ, ch: ʈʂ, sh: ʂ, r: ʐ,
     z: ts, c: ts, s: s, a: a, o: o, e: ɤ, ê: ɛ, i: i, u: u, v: y, er: əɚ, ai: ae, ei: ei, ao: ɑo, ou: oʊ, an: an, en: ən,
     ang: ɑŋ, eng: ɤŋ, ong: ʊŋ, ia: ia, ie: iɛ, io: io, iao: iɑo, iou: ioʊ, ian: iɛn, in: in, iang: iɑŋ, ing: iŋ,
     iong: yʊŋ, ua: ua, uo: uɔ, uai: uae, uei: uei, uan: uan, uen: uən, uang: uɑŋ, ueng: uɤŋ, ve: yɛ, van: yɛn, vn: yn,
     ng: ŋ, hm: hm, hng: hŋ}

# How much the articulators resist moving, against the weights above, at 100 samples a second.
stiffness: {speed: 3.6, acceleration: 48}

# Where each sensor is in the neutral posture, in mm from the upper incisors, and how far each mm of a variable moves
# it. The tongue is one body, so each of its sensors follows the others too. The sizes give English read speech the
# means and standard deviations of a typical adult mouth.
sensors:
  TT_x: {neutral: -14.3, TT_x: 1.01, TB_x: 0.25, TD_x: 0.25}
  TT_y: {neutral: -6.8, TT_y: 1.07, TB_y: 0.54}
  TB_x: {neutral: -30.2, TT_x: 0.25, TB_x: 0.99, TD_x: 0.25}
  TB_y: {neutral: 0.0, TT_y: 0.29, TB_y: 1.16, TD_y: 0.29}
  TD_x: {neutral: -49.1, TT_x: 0.24, TB_x: 0.24, TD_x: 0.97}
  TD_y: {neutral: -1.7, TB_y: 0.62, TD_y: 1.24}
  UL_x: {neutral: 9.7, round: 1.39, lips: 0.12}
  UL_y: {neutral: 4.2, jaw: 0.10, lips: -0.69}
  LL_x: {neutral: 9.5, round: 1.08, jaw: 0.49}
  LL_y: {neutral: -21.0, jaw: 2.12, lips: 1.54}
  LI_x: {neutral: -2.4, jaw: 0.58}
  LI_y: {neutral: -22.0, jaw: 1.44}
