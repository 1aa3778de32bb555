# One target per file in conf/experiment: it trains what is missing, then reports.
#   make table1 DATASETS=cora,pubmed BACKBONES=mlp SEEDS=0,1,2 ARGS='train.epochs=5' DRY=1 REUSE=1
EXPERIMENTS := $(basename $(notdir $(wildcard conf/experiment/*.yaml)))

comma := ,
empty :=
space := $(empty) $(empty)
quote = '$(subst ','\'',$(1))'
# key=a,b as one shell word, from "a,b" or "a b"; nothing if there are no values.
values = $(subst $(space),$(comma),$(strip $(subst $(comma),$(space),$(1))))
axis = $(if $(strip $(2)),$(call quote,$(1)=$(call values,$(2))))

# ARGS is split into words at spaces outside quotes. Neither make nor the shell expands it.
unexport ARGS DATASETS BACKBONES SEEDS
ifneq ($(strip $(value ARGS)),)
override ARGS := $(shell $(PYTHON) -c 'import shlex, sys; print(shlex.join(shlex.split(sys.argv[1])))' \
	$(call quote,$(value ARGS)) 2>/dev/null)
ifeq ($(ARGS),)
$(error ARGS has an unclosed quote, or $(PYTHON) is missing. Put a word that holds ' in double quotes)
endif
endif

SELECTION = $(call axis,dataset,$(value DATASETS)) $(call axis,backbone,$(value BACKBONES)) \
	$(call axis,seed,$(value SEEDS)) $(if $(filter-out 0,$(DRY)),--dry-run) \
	$(if $(filter-out 0,$(REUSE)),--reuse)

TABLE1_COST = To measure what the whole table takes on this machine, run: make bench-table1

.PHONY: $(EXPERIMENTS) paper study best rehearse

$(EXPERIMENTS): $(READY)
	$(BIN)/smoothgraph train -m experiment=$@ $(strip $(SELECTION)) $(ARGS)
	@$(if $(and $(filter table1,$@),$(filter-out 0,$(DRY))),echo '$(TABLE1_COST)')

paper study best: $(READY)
	$(BIN)/smoothgraph $@ $(strip $(SELECTION)) $(ARGS)

# Every target above but study and best, briefly, on generated graphs and in a temporary folder.
rehearse: $(READY)
	$(BIN)/python -m scripts.rehearse $(ARGS)
