"""What an importance analysis found, as users read it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

MIN_FIT = 0.5


class PairShares(dict[tuple[str, str], float]):
    """Lists each pair once, and finds it in either order."""

    def __missing__(self, pair: tuple[str, str]) -> float:
        if pair not in self:
            raise KeyError(pair)
        return self[pair[1], pair[0]]

    def __contains__(self, pair: object) -> bool:
        return isinstance(pair, tuple) and not self.keys().isdisjoint([pair, pair[::-1]])

    def get(self, pair: tuple[str, str], default: Any = None) -> Any:
        return self[pair] if pair in self else default  # noqa: SIM401


@dataclass(frozen=True)
class Effect:
    """The predicted score at each value, averaged over the other parameters, with a 90% band."""

    values: list[Any]
    mean: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class Group:
    """All that some parameters do, alone and with each other."""

    names: tuple[str, ...]
    share: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class FitCheck:
    """How well the surrogate predicts trials that it has not seen, and the shares if it does."""

    budget: float | None
    trials: int  # those that crowd together count as fewer
    trials_needed: int
    fit: float | None  # R²; None without results that differ
    main: Mapping[str, float] = field(default_factory=dict)
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def has_enough(self) -> bool:
        return self.trials >= self.trials_needed

    @property
    def passes(self) -> bool:
        return self.has_enough and self.fit is not None and self.fit >= MIN_FIT

    @property
    def widest_interval(self) -> float:
        return max((high - low for low, high in self.intervals.values()), default=1.0)

    def to_dict(self) -> dict[str, Any]:
        intervals = {name: list(ends) for name, ends in self.intervals.items()}
        return vars(self) | {"intervals": intervals, "passes": self.passes}


@dataclass(frozen=True, kw_only=True)
class Importance:
    """Shares of the score's variance over the space. They rank nothing unless `reliable`."""

    main: Mapping[str, float]  # largest first if reliable, or else in the space's order
    pairs: PairShares  # what two parameters do together, beyond their main effects
    intervals: Mapping[str, tuple[float, float]]  # 90%, for the main shares
    verdict: str
    reliable: bool = False
    fit: float = 0.0  # cross-validated R²; 0 if it could not be measured
    noise_floor: float = 1.0  # a parameter that does nothing stays under it 19 times in 20
    budget: float | None = None  # the one that these figures describe
    checks: tuple[FitCheck, ...] = ()  # by ascending budget
    groups: Mapping[str, Group] = field(default_factory=dict)
    effects: Mapping[str, Effect] = field(default_factory=dict)
    # For the largest pairs, the predicted score by the first's values and then the second's.
    surfaces: Mapping[tuple[str, str], list[list[float]]] = field(default_factory=dict)
    # The values that good configs have, for each parameter that they narrow: the ends of a range,
    # or a list of choices. `among_good` has the shares within them.
    good_values: Mapping[str, list[Any]] = field(default_factory=dict)
    among_good: FitCheck | None = None
    inert: Mapping[str, str]  # the parameters that could not matter here, and why
    results: int  # how many the surrogate was given
    sampled: bool  # whether there were more than it takes
    left_out: int  # failed, NaN or infinite
    diverged: int  # given the worst score
    clipped: int

    @property
    def rest(self) -> float:
        """The share of the interactions of three or more parameters."""
        return max(1 - sum(self.main.values()) - sum(self.pairs.values()), 0.0)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "main": dict(self.main),
            "pairs": [{"names": list(pair), "share": share} for pair, share in self.pairs.items()],
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "checks": [check.to_dict() for check in self.checks],
            "groups": {
                title: {"names": [*each.names], "share": each.share, "interval": [*each.interval]}
                for title, each in self.groups.items()
            },
            "effects": {name: asdict(effect) for name, effect in self.effects.items()},
            "surfaces": [{"names": [*pair], "mean": rows} for pair, rows in self.surfaces.items()],
            "among_good": self.among_good and self.among_good.to_dict(),
        }
