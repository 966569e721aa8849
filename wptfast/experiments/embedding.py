"""t-SNE pictures of what a network sees, small enough to be stored with a trial."""

from torch import Tensor

EMBEDDED_WINDOWS = 300
_PERPLEXITY = 30


def embed(features: Tensor) -> list[list[int]]:
    """Maps (windows, ...) to two coordinates for each, from 0 to 999."""
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import minmax_scale

    rows = features.detach().flatten(1).double().cpu().numpy()
    # A random start: the usual one, from principal components, fails for a dead network's constant features.
    tsne = TSNE(perplexity=min(_PERPLEXITY, (len(rows) - 1) / 3), init="random", max_iter=500, random_state=0)
    return minmax_scale(tsne.fit_transform(rows), (0, 999)).round().astype(int).tolist()
