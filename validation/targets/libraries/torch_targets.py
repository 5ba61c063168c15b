"""PyTorch as a target: on the host, or on the CUDA device that is asked for."""

from padcheck.validation.targets.libraries.torch_backends import torch_backend

TARGETS = torch_backend("torch")
