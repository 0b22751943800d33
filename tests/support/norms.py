"""The matrix norms of the consistency bounds, written for CVXPY."""

import cvxpy as cp

NORMS = {
    "squared_frobenius": cp.sum_squares,
    "frobenius": lambda M: cp.norm(M, "fro"),
    "l1": lambda M: cp.sum(cp.abs(M)),
    "l21": lambda M: cp.sum(cp.norm(M, 2, axis=0)),
    "trace": cp.normNuc,
}


def penalty(norm, M):
    return NORMS[norm](M)
