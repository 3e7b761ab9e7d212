"""What is too much for a snapshot, whose files are all copied."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

FILE_BYTES = 50 << 20
NEW_BYTES = 200 << 20
NEW_FILES = 10_000


def folders_of(path: str) -> Iterator[str]:
    """Yield each folder that holds a path, outermost first, with its slash."""
    end = 0
    while end := path.find("/", end, -1) + 1:
        yield path[:end]


def is_among(path: str, places: Collection[str]) -> bool:
    """Return whether a path is one of `places`, or lies in one that ends in a slash."""
    return path in places or any(folder in places for folder in folders_of(path))


def excess(sizes: Mapping[str, int]) -> list[str]:
    """Return the untracked files and folders to leave out, so that the rest is within limits.

    It picks the deepest folder that holds most of the weight, which finds a `node_modules`.
    """
    left_out: list[str] = []
    rest = dict(sizes)
    while len(rest) > NEW_FILES or sum(rest.values()) > NEW_BYTES:
        too_many = len(rest) > NEW_FILES
        weights = Counter[str]()
        for path, size in rest.items():
            for place in (*folders_of(path), path):
                weights[place] += 1 if too_many else size
        place, weight = weights.most_common(1)[0]
        if too_many and weight * 100 < len(rest):
            return [*left_out, *rest]  # They are spread out, so no choice is better than another.
        heavy = (each for each in weights if each.startswith(place) and weights[each] * 2 > weight)
        left_out.append(max(heavy, key=len))
        rest = {path: size for path, size in rest.items() if not is_among(path, left_out[-1:])}
    return left_out
