"""The loops behind the figures. Each node comes after its `parent`, which is -1 for a root."""

import numpy as np

from phylolex.evo.jit import kernel


@kernel
def farthest_tips(parent: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each node, the latest tip that it leads to. Nodes that share one make up a branch."""
    tips = np.full(len(parent), -1)
    for node in range(len(parent) - 1, -1, -1):
        if tips[node] < 0:
            tips[node] = node
        above = parent[node]
        if above >= 0 and (tips[above] < 0 or times[tips[node]] > times[tips[above]]):
            tips[above] = tips[node]
    return tips


@kernel
def heights(parent: np.ndarray, room: np.ndarray, tips: np.ndarray) -> np.ndarray:
    """Each tip gets a row as high as its `room`, and a parent is midway between its children.

    The child that carries on its parent's branch lies beyond the others.
    """
    count, room = len(parent), clade_sums(parent, room)
    floor, free = np.zeros(count), np.zeros(count + 1)  # the last is for the roots
    for node in range(count):
        above = parent[node]
        if above >= 0 and tips[above] == tips[node]:
            floor[node] = floor[above] + room[above] - room[node]
        else:
            floor[node] = free[above]
            free[above] += room[node]
        free[node] = floor[node]
    low, high, height = np.full(count + 1, np.inf), np.full(count + 1, -np.inf), np.empty(count)
    for node in range(count - 1, -1, -1):
        is_tip = tips[node] == node
        height[node] = floor[node] + room[node] / 2 if is_tip else (low[node] + high[node]) / 2
        low[parent[node]] = min(low[parent[node]], height[node])
        high[parent[node]] = max(high[parent[node]], height[node])
    height /= free[count]
    return height


@kernel
def paint_lines(image: np.ndarray, lines: np.ndarray, colours: np.ndarray, width: int) -> None:
    """A line is the pixels x0, y0, x1, y1. Later ones cover earlier ones."""
    for line in range(len(lines)):
        x0, y0, x1, y1 = lines[line, 0], lines[line, 1], lines[line, 2], lines[line, 3]
        # A level or upright line is one rectangle, and a slanted one a row of squares.
        is_slanted = x0 != x1 and y0 != y1
        steps = max(abs(x1 - x0), abs(y1 - y0)) if is_slanted else 0
        left, low = min(x0, x1) - width // 2, min(y0, y1) - width // 2
        wide, high = (width, width) if is_slanted else (width + abs(x1 - x0), width + abs(y1 - y0))
        for step in range(steps + 1):
            if is_slanted:
                left = x0 + (x1 - x0) * step // steps - width // 2
                low = y0 + (y1 - y0) * step // steps - width // 2
            image[max(low, 0) : low + high, max(left, 0) : left + wide] = colours[line]


@kernel
def clade_sums(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = values.copy()
    for node in range(len(parent) - 1, -1, -1):
        if parent[node] >= 0:
            sums[parent[node]] += sums[node]
    return sums


@kernel
def nearest_marked(parent: np.ndarray, is_marked: np.ndarray) -> np.ndarray:
    """Each node itself if it is marked, or else its nearest marked ancestor, or else -1."""
    nearest = np.full(len(parent), -1)
    for node, above in enumerate(parent):
        if is_marked[node]:
            nearest[node] = node
        elif above >= 0:
            nearest[node] = nearest[above]
    return nearest


@kernel
def stack_halves(
    order: np.ndarray, firsts: np.ndarray, lasts: np.ndarray, alive: np.ndarray, rows: int
) -> np.ndarray:
    """Which taxon is at the middle of each row at each time, or -1 when none is alive.

    `order` names each taxon twice, and it takes half of its share at each place.
    """
    image, halves = np.full((len(alive), rows), -1), np.zeros(len(alive), np.int64)
    filled = np.zeros(len(alive), np.int64)
    for taxon in order:
        for time in range(firsts[taxon], lasts[taxon]):
            halves[time] += 1
            while (2 * filled[time] + 1) * alive[time] <= halves[time] * rows:
                image[time, filled[time]] = taxon
                filled[time] += 1
    return image.T
