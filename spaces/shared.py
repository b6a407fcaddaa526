"""Groups of parameters that many networks have."""

from hpo.spaces.parameters import Parameter, Parameters, Range, positive, rate


def adam(
    learning_rate: float, rates: tuple[float, float], batch_size: int, sizes: tuple[int, int]
) -> Parameters:
    """Each default is followed by the ends of its search, on a log scale."""
    return {
        "learning_rate": positive(learning_rate, Range(*rates, log=True)),
        "batch_size": Parameter(batch_size, Range(*sizes, log=True), log=True),
    }


def word_vectors(embeddings: str, size: int, spread: float = 0.0) -> Parameters:
    return {
        "embeddings": Parameter(embeddings),
        "embedding_size": Parameter(size),
        # The root mean square that the frequent words' vectors start with; 0 leaves them as they
        # are. Adam's steps have a fixed size, so shorter vectors lose what they knew sooner.
        "vector_spread": Parameter(spread, least=0),
    }


# The training loop does these for any network. They are in no paper, and off by default.
WEIGHTS_AND_LABELS: Parameters = {
    "other_labels": rate(0.0),  # the chance that one of them stands in for the main label
    "averaging": rate(0.0),  # the share of the steps so far that the weights are averaged over
    "learning_rate_decay": rate(0.0),  # the share of the rate that is gone by the last step
}
# A network whose batches are plain rows of words can lose some of them, too.
TRAINING: Parameters = {"word_dropout": rate(0.0), **WEIGHTS_AND_LABELS}
# A softmax over all labels can have its targets smoothed.
SMOOTHING: Parameters = {"label_smoothing": rate(0.0)}
