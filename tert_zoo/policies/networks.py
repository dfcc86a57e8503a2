"""The networks that a policy folder may name. Each maps the observation's keys, laid end to end, to its output."""

from tert_zoo.policies.base import Network
from tert_zoo.policies.blind import GruNetwork, StackedNetwork
from tert_zoo.policies.estimator import RollDropNetwork
from tert_zoo.policies.gpt import GPT
from tert_zoo.policies.latent import LatentNetwork
from tert_zoo.policies.mlp import MlpNetwork
from tert_zoo.policies.tcn import TCN
from tert_zoo.policies.teacher import TeacherNetwork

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
