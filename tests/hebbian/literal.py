"""Washizawa (2012), equation by equation, in plain NumPy. Numbers in brackets are the paper's.

Two things differ from the print. lt() is the upper triangle, which puts the largest component
first. Running means divide by the sum of their weights, which (29) takes to be 1 already.
"""

import numpy as np


def rbf(gamma):
    """k of each row of Y with x, or with its own row of x."""
    return lambda Y, x: np.exp(-gamma * ((Y - x) ** 2).sum(axis=-1))


def poly(gamma):
    return lambda Y, x: (gamma * np.vecdot(Y, x) + 1) ** 3


def rate_at(t, rate, tau):
    return rate if tau is None else tau / (t + tau) * rate  # (8)


def gha_step(U, x, rate):
    y = U.T @ x
    return U + rate * (np.outer(x, y) - U @ np.triu(np.outer(y, y)))  # (6), (7)


def kha_step(A, K, t, rate):
    y, e = A.T @ K[:, t], np.arange(len(K)) == t
    return A + rate * (np.outer(e, y) - A @ np.triu(np.outer(y, y)))  # (12)


def bordered_inverse(inverse, border, corner):
    d = inverse @ border
    q, column = corner - border @ d, np.append(-d, 1)
    return np.pad(inverse, (0, 1)) + np.outer(column, column) / q  # (21)


class SubKHA:
    """Algorithm 1, with SubKHA's parameters. `seeds` replace the first zero rows of B."""

    def __init__(self, k, seeds, *, n_landmarks, learning_rate, forgetting, alpha, **options):
        self.k, self.m0, self.gamma, self.alpha = k, n_landmarks, forgetting, alpha
        self.rate, self.tau = learning_rate, options.get("tau")
        self.threshold, self.center = options.get("threshold"), options.get("center", True)
        self.ridge = options["ridge"]
        self.seeds = list(seeds)
        self.Y, self.B, self.inverse, self.p = None, seeds[:0], np.empty((0, 0)), np.empty(0)
        self.t = self.n_exchanges = 0
        self.weight = self.mean_d = self.mean_dd = 0.0

    def own(self, y):
        """A landmark's entry on the diagonal of the regularised Gram matrix."""
        return (1 + self.ridge) * self.k(y, y)

    def learn(self, x):
        self.Y = x[None][:0] if self.Y is None else self.Y
        h = self.k(self.Y, x)
        if len(self.Y) < self.m0:
            self.add(x, h)
            h, d = self.k(self.Y, x), 0.0
        else:
            d = self.k(x, x) - h @ self.inverse @ h  # (37)
            sd = np.sqrt(max(self.mean_dd - self.mean_d**2, 0.0))
            theta = self.mean_d + self.alpha * sd  # (38)
            if d > (theta if self.threshold is None else self.threshold):
                self.exchange(x)
                h = self.k(self.Y, x)

        self.weight = self.gamma * self.weight + 1
        share = 1 / self.weight
        self.mean_d = share * d + (1 - share) * self.mean_d  # (29)
        self.mean_dd = share * d**2 + (1 - share) * self.mean_dd
        self.p = share * h + (1 - share) * self.p
        g = h - self.p if self.center else h
        y = self.B.T @ g
        step = np.outer(self.inverse @ g, y) - self.B @ np.triu(np.outer(y, y))
        self.B = self.B + rate_at(self.t, self.rate, self.tau) * step  # (16), (34)
        self.t += 1

    def add(self, x, h):
        self.p = np.append(self.p, h @ self.inverse @ self.p)
        row = self.seeds.pop(0) / np.sqrt(self.k(x, x)) if self.seeds else 0 * self.B[0]
        self.B = np.vstack([self.B, row])  # (22)
        self.inverse = bordered_inverse(self.inverse, h, self.own(x))
        self.Y = np.vstack([self.Y, x])

    def exchange(self, z):
        k, Y, inverse = self.k, self.Y, self.inverse
        m = np.argmin(k(Y, Y) * (self.B**2).sum(axis=1))
        rest = np.arange(len(Y)) != m
        column = inverse[rest, m]
        inverse_0 = inverse[np.ix_(rest, rest)] - np.outer(column, column) / inverse[m, m]
        h_z, h_y = k(Y[rest], z), k(Y[rest], Y[m])
        d_y, d_z = inverse_0 @ h_y, inverse_0 @ h_z  # (25), (26)
        last = (k(Y[m], z) - h_z @ d_y) / (self.own(z) - h_z @ d_z)  # (24)
        moved = np.outer(np.append(d_y - last * d_z, last), self.B[m])
        self.B = np.vstack([self.B[rest], np.zeros(self.B.shape[1])]) + moved  # (23)
        self.p = np.append(self.p[rest], k(Y, z) @ inverse @ self.p)
        self.inverse = bordered_inverse(inverse_0, h_z, self.own(z))
        self.Y = np.vstack([Y[rest], z])
        self.n_exchanges += 1
