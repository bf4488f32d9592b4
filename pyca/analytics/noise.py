"""The public names of the noise estimate."""

from pyca.analytics.kernels.noise.api import wavelet_noise
from pyca.analytics.kernels.noise.cpu import noise_on_cpu
from pyca.analytics.kernels.noise.gpu import noise_on_gpu

__all__ = ["noise_on_cpu", "noise_on_gpu", "wavelet_noise"]
