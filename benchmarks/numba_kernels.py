"""The manual's four examples as a Numba user would write them for a CPU: loops that vectorise, on all cores."""

import numpy as np
from numba import prange

TILE = 128
SOFTENING = np.float32(0.01)


def stencil(heat, out):
    rows, columns = heat.shape
    rate, four, cold = np.float32(0.25), np.float32(4), np.zeros(columns, np.float32)
    for index in prange(rows):
        row = np.int64(index)
        above, below = heat[row - 1] if row else cold, heat[row + 1] if row + 1 < rows else cold
        here, result = heat[row], out[row]
        for left in range(columns - 2):
            around = above[left + 1] + below[left + 1] + here[left] + here[left + 2]
            result[left + 1] = here[left + 1] + rate * (around - four * here[left + 1])
        for edge, inner in ((0, 1), (columns - 1, columns - 2)):
            result[edge] = here[edge] + rate * (above[edge] + below[edge] + here[inner] - four * here[edge])


def product(left, right, out):
    """For matrices of whole tiles."""
    for tile in prange(len(left) // TILE):
        out[tile * TILE : (tile + 1) * TILE] = 0
        for start in range(0, len(right), TILE):
            for row in range(tile * TILE, (tile + 1) * TILE):
                sums = out[row]
                for step in range(start, start + TILE):
                    factor, others = left[row, step], right[step]
                    for column in range(len(sums)):
                        sums[column] += factor * others[column]


def accelerations(bodies, out):
    xs, ys, zs, masses = bodies[0], bodies[1], bodies[2], bodies[3]
    for own in prange(len(xs)):
        pull_x = pull_y = pull_z = np.float32(0)
        for other in range(len(xs)):
            dx, dy, dz = xs[other] - xs[own], ys[other] - ys[own], zs[other] - zs[own]
            squared = dx * dx + dy * dy + dz * dz + SOFTENING
            strength = masses[other] / (squared * np.sqrt(squared))
            pull_x += dx * strength
            pull_y += dy * strength
            pull_z += dz * strength
        out[0, own], out[1, own], out[2, own] = pull_x, pull_y, pull_z


def total(values):
    result = np.float32(0)
    for index in prange(len(values)):
        result += values[index]
    return result
