"""Kaldi's specifiers, such as `scp,p:feats.scp` and `ark,scp:feats.ark,feats.scp`."""

from pathlib import Path
from typing import NamedTuple

from aaitk.errors import AaitkError
from aaitk.io.streams import files_behind, sources_behind

# Promises about order and hints about speed change nothing when a table is read from start to end.
_READ_OPTIONS = {"p", "np", "b", "t", "o", "no", "s", "ns", "cs", "ncs", "bg"}
_WRITE_OPTIONS = {"t", "b", "f", "nf", "p"}


class Source(NamedTuple):
    name: str
    is_script: bool
    permissive: bool  # pass over what cannot be read


class Target(NamedTuple):
    ark: str | Path  # a Path is only ever a file's name
    scp: str | Path | None
    as_text: bool
    flush: bool  # after each entry


def parse_rspecifier(rspecifier: str) -> Source:
    options, name = _split(rspecifier)
    kinds = [option for option in options if option not in _READ_OPTIONS]
    if not name or kinds not in (["ark"], ["scp"]):
        raise AaitkError(f"cannot read from {rspecifier!r}; write ark:FILE, scp:FILE, ark:- or 'ark:COMMAND |'")
    return Source(name, kinds == ["scp"], "p" in options)


def parse_wspecifier(wspecifier: str) -> Target:
    options, name = _split(wspecifier)
    kinds = [option for option in options if option not in _WRITE_OPTIONS]
    if name and kinds == ["ark"]:
        return Target(name, None, "t" in options, "f" in options)
    ark, _, scp = name.partition(",")
    if kinds != ["ark", "scp"] or not ark or not scp:
        raise AaitkError(f"cannot write to {wspecifier!r}; write ark:FILE, ark,t:FILE, ark:- or ark,scp:ARK,SCP")
    if ark in ("-", scp) or ark.startswith("|"):
        raise AaitkError(f"cannot write to {wspecifier!r}: an scp can point only into a file of its own; name one")
    return Target(ark, scp, "t" in options, "f" in options)


def sources_of(rspecifier: str) -> list[Path | str]:
    return sources_behind(parse_rspecifier(rspecifier).name)


def files_of(wspecifier: str) -> list[Path]:
    target = parse_wspecifier(wspecifier)
    return files_behind(target.ark) + files_behind(target.scp)


def _split(specifier: str) -> tuple[list[str], str]:
    options, _, name = specifier.partition(":")
    return options.split(","), name.strip()
