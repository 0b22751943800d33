"""Linear distances, √((x - x')ᵀ M (x - x')): the book's section 4.1."""
