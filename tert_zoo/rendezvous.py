"""How the processes that torchrun started find each other, and share out their machine."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ipaddress import ip_address

import psutil
import torch
from torch import distributed

from tert_gym.backends import own_cores
from tert_zoo.devices import check_device

_INTERFACE_VARIABLE = "GLOO_SOCKET_IFNAME"


@contextmanager
def joined(device: str) -> Iterator[str]:
    """Join the other ranks if torchrun started this process. Gives this rank's device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield device
        return
    if device == "cuda":
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    check_device(device)
    if on_gpu := device.startswith("cuda"):
        torch.cuda.set_device(device)
    if os.environ.get("OMP_NUM_THREADS", "1") == "1":  # torchrun's default, however many cores there are
        torch.set_num_threads(own_cores())
    store, rank, size = next(distributed.rendezvous("env://"))
    store.set(f"address/{rank}", address_towards(os.environ["MASTER_ADDR"]))
    addresses = [store.get(f"address/{other}").decode() for other in range(size)]
    if _INTERFACE_VARIABLE not in os.environ:
        one_machine = os.environ.get("LOCAL_WORLD_SIZE") == str(size)
        os.environ[_INTERFACE_VARIABLE] = interface_of("127.0.0.1" if one_machine else own_address(addresses, rank))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", store=store, rank=rank, world_size=size)
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def own_address(addresses: Sequence[str], rank: int) -> str:
    """Where the others reach this rank, given the address from which each rank reaches the first machine.

    Ubuntu resolves a machine's own name to loopback, which gloo would then offer to the other machines.
    """
    remote = [address for address in addresses if not ip_address(address).is_loopback]
    return addresses[rank] if addresses[rank] in remote or not remote else address_towards(remote[0])


def address_towards(host: str) -> str:
    """Connecting a datagram socket chooses the route, and sends nothing."""
    family, kind, _, _, target = min(socket.getaddrinfo(host, 1, type=socket.SOCK_DGRAM))  # IPv4, if it has one
    with socket.socket(family, kind) as probe:
        probe.connect(target)
        return probe.getsockname()[0]


def interface_of(address: str) -> str:
    interfaces = psutil.net_if_addrs()
    for name, entries in interfaces.items():
        if any(entry.address.partition("%")[0] == address for entry in entries):
            return name
    raise OSError(f"no network interface has {address}; set {_INTERFACE_VARIABLE} to one of {', '.join(interfaces)}")
