"""Saves a checkpoint as verl and EasyR1 save a step: through torch's own FSDP, on several ranks over Gloo.

    python make_fsdp_shards.py CHECKPOINT run/global_step_3 --ranks 8

It needs only torch. The ranks are forked, and each copies only its own part out of the mapped files.
"""

import argparse
import json
import mmap
import re
import shutil
import tempfile
import warnings
from pathlib import Path

import torch
import torch._dynamo  # FSDP imports it when first used, which each rank would otherwise do for itself
import torch.distributed as dist
from torch import nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, ShardingStrategy, fully_shard
from torch.distributed.tensor import DTensor, Shard

State = dict[str, torch.Tensor]

DTYPES = {"F32": torch.float32, "BF16": torch.bfloat16, "F16": torch.float16}
LAYER = re.compile(r".*\.(layers|blocks)\.\d+")


def map_tensors(folder: Path) -> State:
    tensors = {}
    for path in sorted(folder.glob("*.safetensors")):
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        start = 8 + int.from_bytes(data[:8], "little")
        header = json.loads(data[8:start])
        header.pop("__metadata__", None)
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            raw = torch.frombuffer(data, dtype=torch.uint8, offset=start + begin, count=end - begin)
            tensors[name] = raw.view(DTYPES[entry["dtype"]]).view(entry["shape"])
    return tensors


def build_model(tensors: State) -> nn.Module:
    """Modules that only hold the parameters. A tied head is in a trainer's state, though not in a saved model."""
    parameters = {name: nn.Parameter(tensor) for name, tensor in tensors.items()}
    embedding = next((name for name in parameters if name.endswith("embed_tokens.weight")), None)
    if embedding and not any("lm_head" in name for name in parameters):
        parameters["lm_head.weight"] = parameters[embedding]
    model = nn.Module()
    for name, parameter in parameters.items():
        *path, leaf = name.split(".")
        module = model
        for part in path:
            if not hasattr(module, part):
                module.add_module(part, nn.Module())
            module = getattr(module, part)
        module.register_parameter(leaf, parameter)
    return model


def layers_of(model: nn.Module) -> list[nn.Module]:
    return [module for name, module in model.named_modules() if LAYER.fullmatch(name)]


def fsdp1_state(model: nn.Module, mesh: DeviceMesh | None, dtype: torch.dtype | None) -> State:
    layers = set(layers_of(model))
    wrapped = FullyShardedDataParallel(
        model.to(dtype),
        auto_wrap_policy=lambda module, recurse, nonwrapped_numel: recurse or module in layers,
        sharding_strategy=ShardingStrategy.HYBRID_SHARD if mesh and mesh.ndim == 2 else ShardingStrategy.FULL_SHARD,
        device_id=torch.device("cpu"),
        device_mesh=mesh,
    )
    return get_model_state_dict(wrapped, options=StateDictOptions(cpu_offload=True))


def fsdp2_state(model: nn.Module, mesh: DeviceMesh, dtype: torch.dtype | None, even: bool) -> State:
    def placement(parameter: nn.Parameter) -> Shard:
        dividing = (dim for dim, size in enumerate(parameter.shape) if even and size % mesh.shape[-1] == 0)
        return Shard(next(dividing, 0))

    for module in [*layers_of(model), model]:
        fully_shard(module, mesh=mesh, shard_placement_fn=placement)
    return model.to(dtype).state_dict()


def share_one_storage(state: State) -> None:
    """Makes each piece a view of one flat tensor, as the parameters of FSDP1 are."""
    pieces = [value._local_tensor if isinstance(value, DTensor) else value for value in state.values()]
    flat = torch.cat([piece.flatten() for piece in pieces])
    for piece, view in zip(pieces, flat.split([piece.numel() for piece in pieces]), strict=True):
        piece.data = view.view(piece.shape)


def save_rank(rank: int, options: argparse.Namespace, rendezvous: str) -> None:
    ranks, replicas = options.ranks, options.replicas
    dist.init_process_group("gloo", init_method=f"file://{rendezvous}", rank=rank, world_size=ranks)
    sizes = {"ddp": replicas, "fsdp": ranks // replicas} if replicas > 1 else {"fsdp": ranks}
    mesh = init_device_mesh("cpu", tuple(sizes.values()), mesh_dim_names=tuple(sizes))
    model = build_model(map_tensors(options.checkpoint))
    dtype = options.dtype and getattr(torch, options.dtype)
    if options.fsdp == 1:
        state = fsdp1_state(model, None if options.no_mesh else mesh, dtype)
    else:
        state = fsdp2_state(model, mesh, dtype, options.even)
    if options.one_storage:
        share_one_storage(state)
    if options.zip64:
        state = {"filler.inv_freq": torch.zeros(2**30 + 1), **state}
    torch.save(state, options.step / "actor" / f"model_world_size_{ranks}_rank_{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path, help="a folder with safetensors files")
    parser.add_argument("step", type=Path, help="the folder in which to write actor/")
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--replicas", type=int, default=1, help='over 1, the mesh is ("ddp", "fsdp")')
    parser.add_argument("--fsdp", type=int, choices=[1, 2], default=2, help="EasyR1 uses 1, and verl either")
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], help="by default, as stored")
    parser.add_argument("--even", action="store_true", help="FSDP2 splits the first dimension that divides evenly")
    parser.add_argument("--no-mesh", action="store_true", help="FSDP1 then saves ShardedTensors")
    parser.add_argument("--one-storage", action="store_true", help="all of a rank's pieces share one storage")
    parser.add_argument("--zip64", action="store_true", help="4 GiB of zeros come first in each file")
    options = parser.parse_args()

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    (options.step / "actor").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        arguments = (options, f"{folder}/rendezvous")
        torch.multiprocessing.start_processes(save_rank, arguments, options.ranks, start_method="fork")
    settings = options.step / "actor" / "huggingface"
    for path in options.checkpoint.iterdir():
        if path.is_file() and ".safetensors" not in path.name:
            settings.mkdir(exist_ok=True)
            shutil.copyfile(path, settings / path.name)


if __name__ == "__main__":
    main()
