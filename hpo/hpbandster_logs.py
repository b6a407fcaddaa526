"""The files of a folder that HpBandSter's `json_result_logger` writes."""

CONFIGS = "configs.json"
RESULTS = "results.json"
SPACE = "configspace.json"  # by the convention of the tools that read such folders
MODEL_PICK = "model_based_pick"

# An export's own file, with what the others have no place for.
NOTES = "hpo.json"
FORMAT_VERSION = 1
NOTE_NAMES = ("optimizer", "metric", "direction", "budget_unit", "fixed")
