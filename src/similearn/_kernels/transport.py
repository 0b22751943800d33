"""Lower bounds on the earth mover's distance, and the triangle inequalities of a ground metric."""

from similearn._utils.typing import Array

from .compiler import helper, kernel


@helper
def _greedy_cost(supply: Array, demand: Array, costs: Array, order: Array) -> float:
    """Each bin ships to its cheapest bins as if no other bin used their room."""
    cost = 0.0
    for source in range(len(supply)):
        left, place = supply[source], 0
        while left > 0 and place < len(demand):
            moved = min(left, demand[order[source, place]])
            cost += moved * costs[source, place]
            left -= moved
            place += 1
    return cost


@kernel
def transport_bounds(
    query: Array,
    references: Array,
    cancels: bool,
    costs: Array,
    orders: Array,
    scratch: Array,
    out: Array,
) -> None:
    """out[j] is at most the cost of moving the query onto reference j.

    `orders[0]` sorts each row of the ground matrix into `costs[0]`, and `orders[1]` each column.
    With `cancels`, the mass that the two have in common stays where it is.
    """
    supply, demand = scratch[0], scratch[1]
    for j in range(len(references)):
        for k in range(len(query)):
            common = min(query[k], references[j, k]) if cancels else 0.0
            supply[k], demand[k] = query[k] - common, references[j, k] - common
        forth = _greedy_cost(supply, demand, costs[0], orders[0])
        out[j] = max(forth, _greedy_cost(demand, supply, costs[1], orders[1]))


@kernel
def fix_triangles(sides: Array, duals: Array) -> float:
    """One sweep of Dykstra's projections on every side ≤ the sum of the other two.

    Only the upper triangle of `sides` is used. `duals` has a row of three for each triangle.
    Returns the largest correction.
    """
    largest, triangle = 0.0, 0
    for i in range(len(sides)):
        for j in range(i + 1, len(sides)):
            for k in range(j + 1, len(sides)):
                a, b, c = sides[i, j], sides[i, k], sides[j, k]
                for side in range(3):
                    step = max((a - b - c) / 3, -duals[triangle, side])
                    if step != 0:
                        duals[triangle, side] += step
                        largest = max(largest, abs(step))
                        a, b, c = a - step, b + step, c + step
                    a, b, c = b, c, a
                sides[i, j], sides[i, k], sides[j, k] = a, b, c
                triangle += 1
    return largest
