"""GPyTorch's SGPR as one run, started by process.R: python sgpr.py <job folder> <part>

The counterpart of worker.R. Matrices arrive as raw doubles, row by row.
"""

import sys
import time
from pathlib import Path

import gpytorch
import numpy as np
import torch

folder, part = Path(sys.argv[1]), sys.argv[2]
torch.set_default_dtype(torch.float64)


def read(name):
    return torch.from_numpy(np.fromfile(folder / name))


def tell(name, value):
    with open(folder / "facts", "a") as facts:
        facts.write(f"{name} {value}\n")


def timed(run):
    start = time.perf_counter()
    return run(), time.perf_counter() - start


def peak_megabytes():
    status = Path("/proc/self/status")
    if not status.exists():
        return "NaN"
    return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


class Sgpr(gpytorch.models.ExactGP):
    def __init__(self, x, y, z, lengthscale, sd, sigma):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        # Length scales are searched as logs: under the default softplus, L-BFGS stops short on weak inputs.
        by_log = gpytorch.constraints.Positive(transform=torch.exp, inv_transform=torch.log)
        radial = gpytorch.kernels.RBFKernel(ard_num_dims=x.shape[1], lengthscale_constraint=by_log)
        kernel = gpytorch.kernels.ScaleKernel(radial)
        kernel.base_kernel.lengthscale = lengthscale
        kernel.outputscale = sd**2
        self.likelihood.noise = sigma**2
        self.kernel = gpytorch.kernels.InducingPointKernel(kernel, z, self.likelihood)
        self.kernel.inducing_points.requires_grad_(False)

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(torch.zeros(len(x)), self.kernel(x))


y = read("y")
n = len(y)
x = read("x").reshape(n, -1)
x_test, z = (read(name).reshape(-1, x.shape[1]) for name in ("x_test", "z"))
model = Sgpr(x, y, z, *read("start").tolist())
bound = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
optimizer = torch.optim.LBFGS(
    [parameter for parameter in model.parameters() if parameter.requires_grad],
    max_iter=300,
    tolerance_change=0.01 / n,
    line_search_fn="strong_wolfe",
)


def loss():
    """The negative bound per row, with all its constants."""
    return -bound(model(x), y)


def loss_and_gradient():
    optimizer.zero_grad()
    value = loss()
    value.backward()
    return value.detach()


def predict():
    model.eval()
    # Without the diagonal correction these are Titsias's predictions. Batches keep the test covariance small.
    with gpytorch.settings.sgpr_diagonal_correction(False):
        batches = (model.likelihood(model(rows)) for rows in x_test.split(2000))
        return torch.cat([torch.stack([batch.mean, batch.variance]) for batch in batches], dim=1)


tell("version", f"GPyTorch {gpytorch.__version__} on PyTorch {torch.__version__}")  # the cap counts from here
if part == "evaluation":
    seconds = []
    while len(seconds) < 3 and sum(seconds[1:]) < 10:  # the first call also grows the heap
        value, taken = timed(loss_and_gradient)
        seconds.append(taken)
    tell("evaluation_s", min(seconds))
    tell("objective", n * value.item())
else:
    tell("fit_s", timed(lambda: optimizer.step(loss_and_gradient))[1])
    with torch.no_grad():
        objective = n * loss().item()
        moments, taken = timed(predict)
    tell("predict_s", taken)
    tell("objective", objective)
    moments.numpy().tofile(folder / "moments")
tell("peak_mb", peak_megabytes())
