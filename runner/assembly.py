"""From a config to the data set and the model that it describes."""

from pathlib import Path

import torch

from propagation.graph import Graph
from propagation.jit import set_threads
from runner import data
from runner.data.dataset import Dataset
from runner.devices import place
from runner.schema import bind_target
from runner.settings import Config
from runner.training.model import Model


def load_dataset(config: Config) -> Dataset:
    set_threads(config["threads"] or torch.get_num_threads())
    return data.load(config["dataset"], Path(config["data_root"]), Path(config["cache_root"]))


def build_model(config: Config, graph: Graph, device: torch.device) -> Model:
    """Preprocess the graph, through its cache, and draw the seed's starting weights."""
    torch.backends.cuda.matmul.allow_tf32 = config["precision"] == "tf32"
    graph = bind_target("features", config["features"])(place(graph, device, config["placement"]))
    torch.manual_seed(config["seed"])
    backbone = bind_target("backbone", config["backbone"])(graph, config["seed"])
    regularizer = bind_target("regularizer", config["regularizer"])(backbone.graph, config["seed"])
    return Model(backbone, regularizer, device, config["precision"])
