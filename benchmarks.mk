# Timings. Run them on an idle machine; docs/performance.md gives the method.
DGL := .venv-dgl
PYG := .venv-pyg
# A GPU machine may have no network, so these two targets install nothing.
GPU_PYTHON ?= $(if $(wildcard $(READY)),$(BIN)/python,$(PYTHON))

.PHONY: bench bench-layers bench-grand-plus bench-scale bench-balance bench-table bench-gpu
.PHONY: bench-table1
.PHONY: gpu-check gpu-simulate

$(DGL)/.installed:
	$(PYTHON) -m venv $(DGL)
	$(DGL)/bin/pip install --quiet dgl==2.1.0 torch==2.2.1 torchdata==0.7.1 'numpy<2' \
		pandas pydantic pyyaml 'setuptools<80'
	touch $@

# PyG's compiled samplers have no wheels on PyPI, so this one needs micromamba.
$(PYG)/.installed:
	micromamba create --yes --quiet --prefix $(abspath $(PYG)) --channel conda-forge python=3.11 \
		'pytorch=2.7.1=cpu_mkl*' pyg-lib=0.4.0 pytorch_sparse pytorch_cluster pytorch_scatter \
		pytorch_geometric
	touch $@

bench: $(READY) $(DGL)/.installed $(PYG)/.installed
	$(BIN)/python -m scripts.bench.compare --dgl $(DGL)/bin/python --pyg $(PYG)/bin/python $(ARGS)

bench-layers bench-grand-plus bench-scale bench-balance bench-table bench-table1: $(READY)
	$(BIN)/python -m scripts.bench.$(subst -,_,$(@:bench-%=%)) $(ARGS)

bench-gpu:
	$(GPU_PYTHON) -m scripts.bench.gpu $(ARGS)

gpu-check:
	$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU.")'
	$(GPU_PYTHON) -m pytest tests/gpu --whole-matrix $(ARGS)

# The same tests without a GPU, on the simulated one.
gpu-simulate: $(READY)
	$(BIN)/pytest tests/gpu --whole-matrix -n auto --maxprocesses 4 --dist worksteal $(ARGS)
