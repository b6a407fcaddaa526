"""The hSVM of Abdelgawad et al. (2019), section 3.4."""

from hpo.spaces.parameters import Entry, Parameter, Range, positive

ENTRY = Entry(
    {
        "cost": positive(1.0, Range(0.03, 30, log=True)),
        "section_characters": Parameter(2000, Range(500, 20_000, log=True), log=True),
        "stems": Parameter(200_000, log=True),
        "language": Parameter("english"),  # Snowball's name for it
        "sequence_length": Parameter(10_000),
        "memory_gb": positive(8.0),
    }
)
