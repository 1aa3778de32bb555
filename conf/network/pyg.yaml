name: pyg
_target_: backbones.networks.pyg.PygNetwork
cls: null  # a class of torch_geometric.nn.models, such as GraphSAGE, or your own as MODULE.CLASS
args: {}  # its arguments beside the widths, such as +network.args.jk=cat
