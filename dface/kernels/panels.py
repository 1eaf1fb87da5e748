"""The inner loop of a product of matrices: a team of rows with a panel of columns, summed in registers."""

from collections.abc import Callable

from dface.arrays import Array
from dface.kernels.compiling import step
from dface.kernels.simd import PANEL, Vector, load, splat, store


def team_multiplier(add_product: Callable[..., Vector], zero: object) -> Callable[[Array, int, Array, Array], None]:
    """A kernel's step whose sums start at ``zero``, and grow by ``add_product(columns, number, sums)``."""

    @step
    def multiply(rows: Array, first: int, panel: Array, products: Array) -> None:
        """The (team, column) products with a (place, column) panel. A short team repeats the last row."""
        last = len(rows) - 1
        p, q, r = rows[first], rows[min(first + 1, last)], rows[min(first + 2, last)]
        s, t, u = rows[min(first + 3, last)], rows[min(first + 4, last)], rows[min(first + 5, last)]
        a = b = c = d = e = f = splat(zero, PANEL)
        for place in range(len(panel)):
            columns = load(panel, place * PANEL, PANEL)
            a = add_product(columns, p[place], a)
            b = add_product(columns, q[place], b)
            c = add_product(columns, r[place], c)
            d = add_product(columns, s[place], d)
            e = add_product(columns, t[place], e)
            f = add_product(columns, u[place], f)
        for member, sums in enumerate((a, b, c, d, e, f)):
            store(products, member * PANEL, sums)

    return multiply
