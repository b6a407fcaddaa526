"""The errors that users see. Each message names the cause and the remedy."""

import re
import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class HpoError(Exception):
    """A run failed."""


class InputError(HpoError, ValueError):
    """A file, setting or argument cannot be used as it is. Nothing was changed."""


class Interrupted(BaseException):
    """A signal stopped the run, which the same command resumes."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]


def suggest(name: str, known: Iterable[str]) -> str:
    """The sentence that follows a complaint about an unknown name."""
    names = list(known)
    if nearest := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}."


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Says which file or line a fault is in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def missing_extra(needer: str, extra: str, error: ImportError) -> InputError:
    return InputError(f"{needer} needs an extra ({error}). Run: pip install 'hpo-studies[{extra}]'")


def error_kind(message: str) -> str:
    """Equal for messages that differ only in their numbers."""
    return re.sub(r"0x[0-9a-f]+|-?\d+([.,]\d+)*(e[-+]?\d+)?", "#", message)


def check_format_version(place: object, found: int, known: int) -> None:
    if found > known:
        raise InputError(
            f"{place} has format version {found}, and this hpo reads up to {known}. Upgrade hpo."
        )
