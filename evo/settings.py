"""A run's settings, under the names of the command line's options."""

import secrets
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

from phylolex.evo.errors import PhylolexError

MAX_GENERATIONS = 1_000_000_000
MAX_SCORES = 100_000_000
MAX_NK_ENTRIES = 2**25

Sampling = Literal["full", "down-sample", "cohort"]
Estimator = Literal["none", "ancestor", "relative"]

_DIAGNOSTIC_DEFAULTS = frozendict(population=500, mutation_rate=0.007, traits=100)
_NK_DEFAULTS = frozendict(population=100, mutation_rate=0.01)
_RANDOM_NK_DEFAULTS = frozendict(n=20, landscape_seed=0)


class Settings(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What to evolve, for how long, and what to record.

    Parameters
    ----------
    problem
        The problem. By default multipath-exploration, or nk with --nk.
    sampling
        Who is evaluated on which cases.
    rate
        The share of the cases that each individual meets. No effect with full sampling.
    estimator
        Where the scores on the other cases come from.
    depth
        The most edges between a taxon and the source of an estimate, or "unlimited".
    population
        Individuals. By default 500, or 100 on NK.
    generations
        The last generation to evaluate. With no limit given 50,000, or 500 on NK.
    evaluations
        Stop after the generation that takes the evaluations past this.
    traits
        Diagnostics: genes, each of which is one case. By default 100.
    mutation_rate
        Each site's chance to mutate. By default 0.007, or 0.01 on NK.
    nk
        NK: a CSV file with the columns genome, score_0, score_1, ...
    n
        NK: bits of a random landscape. By default 20.
    k
        NK: how many following bits each site depends on. By default 2, or n - 1 if less.
    landscape_seed
        NK: the seed of a random landscape. By default 0.
    seed
        The run's seed. By default one is drawn, and recorded.
    taxa
        Whether a new genotype or every individual founds a taxon.
    history
        Record the living and their ancestors, every taxon, or no taxa.
    series_every
        Generations between the rows of the time series.
    """

    problem: (
        Literal[
            "exploitation-rate",
            "ordered-exploitation",
            "contradictory-objectives",
            "multipath-exploration",
            "nk",
        ]
        | None
    ) = None
    sampling: Sampling = "full"
    rate: float = Field(0.1, ge=1e-9, le=1)
    estimator: Estimator = "none"
    depth: Annotated[int, Field(ge=0, le=MAX_GENERATIONS)] | Literal["unlimited"] = 10
    population: int | None = Field(None, ge=1, le=1_000_000)
    generations: int | None = Field(None, ge=0, le=MAX_GENERATIONS)
    evaluations: int | None = Field(None, ge=0, lt=2**63)
    traits: int | None = Field(None, ge=1, le=100_000)
    mutation_rate: float | None = Field(None, ge=0, le=1)
    nk: Path | None = None
    n: int | None = Field(None, ge=1, le=100_000)
    k: int | None = Field(None, ge=0, le=24)
    landscape_seed: int | None = Field(None, ge=0, lt=2**63)
    seed: int | None = Field(None, ge=0, lt=2**63)
    taxa: Literal["genotype", "individual"] = "genotype"
    history: Literal["pruned", "all", "none"] = "pruned"
    series_every: int = Field(10, ge=1, le=MAX_GENERATIONS)

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _in_plain_words(cls, options: Any, check: pydantic.ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return check(options)
        except pydantic.ValidationError as error:
            raise PhylolexError(_describe(error)) from None

    def with_defaults(self) -> dict[str, Any]:
        """The settings that apply to the problem, with its defaults and a seed filled in."""
        given = self.model_dump(exclude_none=True)
        problem = self.problem or ("nk" if self.nk else "multipath-exploration")
        defaults: dict[str, Any] = {"problem": problem, "seed": secrets.randbits(48)}
        if problem != "nk":
            defaults |= _DIAGNOSTIC_DEFAULTS
        elif self.nk:
            defaults |= _NK_DEFAULTS | {"nk": self.nk}
        else:
            defaults |= _NK_DEFAULTS | _RANDOM_NK_DEFAULTS
            defaults["k"] = min(2, given.get("n", defaults["n"]) - 1)
        if self.evaluations is None:
            defaults["generations"] = 500 if problem == "nk" else 50_000
        for name in ("traits", "nk", "n", "k", "landscape_seed"):
            if name in given and name not in defaults:
                subject = "a landscape from a file" if "nk" in defaults else problem
                raise PhylolexError(f"{name.replace('_', '-')} does not apply to {subject}")
        merged = defaults | given
        if self.estimator == "none":
            del merged["depth"]
        return {name: merged[name] for name in type(self).model_fields if name in merged}


def _describe(error: pydantic.ValidationError) -> str:
    complaints: dict[str, list[str]] = {}
    for fault in error.errors():
        name = str(fault["loc"][0])
        if fault["type"] == "extra_forbidden":
            return f"{name} is not a setting; the settings are {', '.join(Settings.model_fields)}"
        subject = f"{name.replace('_', '-')} is {fault['input']!r}"
        complaints.setdefault(subject, []).append(fault["msg"].removeprefix("Input should be "))
    return "; ".join(
        f"{subject}, but should be {' or '.join(wanted)}" for subject, wanted in complaints.items()
    )
