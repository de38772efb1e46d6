/** Set-up installs these builds of libtorch. A name is a folder of the cache, so a changed pin needs a new name. */
import type { Recipe } from "./install.js";

export interface Pin extends Recipe {
  cudaMajor?: number;
}

/** Earlier versions can do vision attention only at lengths that 128 divides: see native/ops/cuda. */
export const LEAST_CUDNN = "9.15.1";

export const CONDA_CUDA_HEADERS = [
  "cuda-cudart-dev",
  "cuda-nvrtc-dev",
  `cuda-crt-dev_linux-${process.arch === "arm64" ? "aarch64" : "64"}`,
  "cuda-cccl",
  "libcublas-dev",
  "libcusparse-dev",
  "libcusolver-dev",
];

// The wheels' Python code never runs, so the user's Python may be older or newer than torch allows.
const ANY_PYTHON = ["--python-version", "3.12"];

// PyPI's last torch for CUDA 12. It asks for cuDNN 9.10, so its libraries are listed here with a later cuDNN instead.
const CUDA_12_WHEELS = {
  packages: [
    "torch==2.10.0",
    "nvidia-cudnn-cu12==9.19.0.56",
    "nvidia-cublas-cu12==12.8.4.1",
    "nvidia-cuda-cupti-cu12==12.8.90",
    "nvidia-cuda-nvcc-cu12==12.8.93", // for its crt/ headers
    "nvidia-cuda-nvrtc-cu12==12.8.93",
    "nvidia-cuda-runtime-cu12==12.8.90",
    "nvidia-cufft-cu12==11.3.3.83",
    "nvidia-cufile-cu12==1.13.1.3",
    "nvidia-curand-cu12==10.3.9.90",
    "nvidia-cusolver-cu12==11.7.3.90",
    "nvidia-cusparse-cu12==12.5.8.93",
    "nvidia-cusparselt-cu12==0.7.1",
    "nvidia-nccl-cu12==2.27.5",
    "nvidia-nvjitlink-cu12==12.8.93",
    "nvidia-nvshmem-cu12==3.4.5",
  ],
  flags: [...ANY_PYTHON, "--no-deps"],
  size: "about 4 GB to download, 6 GB on disk",
};

const PINS: Partial<Record<NodeJS.Architecture, { cpu: Pin; cuda: Pin }>> = {
  x64: {
    cpu: {
      name: "libtorch-cpu",
      conda: { packages: ["libtorch=2.14.1=cpu_mkl*"], size: "230 MB to download, 1.3 GB on disk" },
      pip: CUDA_12_WHEELS, // PyPI has no build without CUDA
    },
    // CUDA 12 runs on the older drivers that clusters keep, and 13 does not.
    cuda: {
      name: "libtorch-2.10-cuda12-cudnn9.19",
      cudaMajor: 12,
      prefersPip: true,
      pip: CUDA_12_WHEELS,
      conda: {
        packages: ["libtorch=2.10.0=cuda129_mkl*", `libcudnn>=${LEAST_CUDNN}`, ...CONDA_CUDA_HEADERS],
        size: "about 4 GB to download, 7 GB on disk",
        env: { CONDA_OVERRIDE_CUDA: "12.9" },
      },
    },
  },
  arm64: {
    cpu: {
      name: "libtorch-2.10-cpu",
      prefersPip: true,
      pip: { packages: ["torch==2.10.0"], flags: [...ANY_PYTHON, "--no-deps"], size: "about 150 MB to download" },
      conda: { packages: ["libtorch=2.10.0=cpu_generic*"], size: "about 150 MB to download" },
    },
    // PyPI's wheels for Arm have CUDA only from version 13.
    cuda: {
      name: "libtorch-2.13-cuda13-cudnn9.20",
      cudaMajor: 13,
      pip: { packages: ["torch==2.13.0"], flags: ANY_PYTHON, size: "about 3 GB to download, 5 GB on disk" },
    },
  },
};

export function pinnedLibtorch(cuda: boolean, arch = process.arch): Pin | undefined {
  return PINS[arch]?.[cuda ? "cuda" : "cpu"];
}
