"""The networks that a policy folder may name. Each maps the observation's keys, laid end to end, to its output."""

from tert_zoo.policies.networks.base import Network
from tert_zoo.policies.networks.blind import GruNetwork, StackedNetwork
from tert_zoo.policies.networks.estimator import RollDropNetwork
from tert_zoo.policies.networks.gpt import GPT
from tert_zoo.policies.networks.latent import LatentNetwork
from tert_zoo.policies.networks.mlp import MlpNetwork
from tert_zoo.policies.networks.tcn import TCN
from tert_zoo.policies.networks.teacher import TeacherNetwork

NETWORKS: dict[str, type[Network]] = {
    "mlp": MlpNetwork,
    "teacher": TeacherNetwork,
    "gpt": GPT,
    "rolldrop": RollDropNetwork,
    "tcn": TCN,
    "latent": LatentNetwork,
    "stacked": StackedNetwork,
    "gru": GruNetwork,
}
