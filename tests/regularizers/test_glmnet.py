"""The lasso of each loss against glmnet 5.0, run to a threshold of 1e-24."""

import numpy as np
import pytest

from .test_likelihoods import fitted

ROW, COLUMN = np.arange(1, 61), np.arange(1, 5)
Z = np.sin(0.7 * np.outer(ROW, COLUMN**2) + COLUMN)
SCORE = 2 * Z[:, 0] - Z[:, 1] + np.cos(ROW**2)
Y = {
    "logistic": SCORE > 0.3,
    "poisson": np.floor(np.exp(SCORE / 1.5)),
    "multinomial": np.digitize(SCORE, [-1, 0.8]),
}

# With weights, an intercept and no standardizing, at lambda = 4 over the sum of the weights
GLMNET = {
    "logistic": [[-0.396952876, 2.823004605, -1.451687935, 0.0, 0.0]],
    "poisson": [[-0.384265513, 1.613919636, -0.991621337, 0.0, 0.156019792]],
    "multinomial": [
        [-0.436938063, -1.449219303, 0.26708773, 0.0, 0.0],
        [0.395383422, 0.0, 0.0, 0.0, 0.0],
        [0.04155464, 2.00990598, -1.184317713, 0.0, 0.0],
    ],
}


@pytest.mark.parametrize("loss", GLMNET)
def test_the_weights_are_glmnets(loss):
    z, factors = np.c_[np.ones(60), Z], np.r_[0, np.ones(4)]
    found = fitted("lasso", loss, z, Y[loss].astype(float), [4], factors, weight=1.0 + ROW % 3)
    np.testing.assert_allclose(found.weights.reshape(-1, 5), GLMNET[loss], atol=1e-7)
