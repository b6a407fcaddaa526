"""IPC and CPC codes, in the spellings that patent offices and search tools use."""

import re
from functools import lru_cache

from hpo.errors import InputError
from hpo.models.corpus.source import PATENT_LEVELS

SUBCLASS_DEPTH = PATENT_LEVELS.index("subclass") + 1

_CODE = re.compile(
    r"""(?P<section>[A-HY])
        (?:\ ?(?P<class>[0-9]{2})
          (?:\ ?(?P<subclass>[A-Z])
            (?P<group>[ -]?[0-9]{0,4}\ ?[/:]\ ?[0-9]{0,6} | \ ?[0-9]{1,10})?
        )?)?
        (?:\ ?[(\[][0-9]{4}\.[0-9]{2}[)\]][IN]?       # version: (2006.01), or (2006.01)i
         | \ [0-9]{4}\.[0-9]{2}
         | \ (?:19|20)[0-9]{6}(?:\ ?[A-Z][A-Z0-9]*)?  # version and flags: 20060101AFI
        )?""",
    re.VERBOSE,
)
_BETWEEN_CODES = re.compile(r"[;,|\r\n]|\s(?=[A-HY][0-9]{2})", re.IGNORECASE)
_OFFICES = re.compile(r"(?<=[0-9]) ?\([A-Z]{2}(?:, ?[A-Z]{2})*\)")  # Espacenet: G06K9/62 (EP,US)


def split_codes(cell: str) -> list[str]:
    if cell[:1] + cell[-1:] in ("[]", "{}"):  # the arrays of Spark and PostgreSQL
        cell = cell[1:-1]
    cell = _OFFICES.sub("", cell)
    return [code for piece in _BETWEEN_CODES.split(cell) if (code := piece.strip())]


def code_depth(raw: str) -> int:
    """How far a code goes: 1 for a section, 4 for any kind of group, 0 if it is no code."""
    match = _match(raw)
    return sum(part is not None for part in match.groups()) if match else 0


@lru_cache(maxsize=1 << 17)
def code_path(raw: str, depth: int = len(PATENT_LEVELS)) -> tuple[str, ...]:
    """The canonical names from the section down to `depth` levels, or as far as the code goes."""
    match = _match(raw)
    if match is None:
        raise InputError(
            f"{raw[:80]!r} is not an IPC or CPC code such as 'G06K 9/62'. Correct it, or set "
            'data.level = "exact" to keep labels as they are.'
        )
    path = [match.string[: match.end(part)].replace(" ", "") for part in (1, 2, 3) if match[part]]
    if match["group"] and depth > SUBCLASS_DEPTH:
        main_group, subgroup = _read_group(match["group"], raw)
        if main_group:  # offices do publish codes without one, such as G11B/85
            group = f"{path[-1]} {int(main_group)}"
            # Every name must read back as itself, and C07D 401 could be C07D 4/01.
            path.append(group if _is_whole_group(main_group) else f"{group}/")
            if subgroup:  # its digits are decimals: /62 and /620000 are the same
                path.append(f"{group}/{subgroup.rstrip('0'):0<2}")
    return tuple(path[:depth])


def _match(raw: str) -> re.Match[str] | None:
    return _CODE.fullmatch(" ".join(raw.upper().split()))


def _read_group(group: str, raw: str) -> tuple[str, str]:
    digits = group.replace(":", "/").replace(" ", "").lstrip("-")
    main_group, slash, subgroup = digits.partition("/")
    if slash:
        return main_group, subgroup
    if len(digits) == 10:  # WIPO's fixed width: G06K0009620000
        return digits[:4], digits[4:]
    if len(digits) >= 5 and 0 < int(digits[:3]) < 100:  # G06K00962
        return digits[:3], digits[3:]
    if len(digits) <= 4 and _is_whole_group(digits):
        return digits, ""
    raise InputError(
        f"{raw!r} is ambiguous below the subclass: nothing shows where its main group ends. "
        'Write a slash after the main group, or set data.level = "subclass".'
    )


def _is_whole_group(digits: str) -> bool:
    """A subgroup has at least two digits, so fewer than three leave no room for one."""
    return int(digits) < 100
