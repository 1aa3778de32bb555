# One target per file in conf/experiment: it trains what is missing, then reports.
#   make table1 DATASETS=cora,pubmed BACKBONES=mlp SEEDS=0,1,2 ARGS='train.epochs=5' DRY=1
EXPERIMENTS := $(basename $(notdir $(wildcard conf/experiment/*.yaml)))

comma := ,
empty :=
space := $(empty) $(empty)
# key=a,b as one shell word, from "a,b" or "a b"; nothing if there are no values.
values = $(subst $(space),$(comma),$(strip $(subst $(comma),$(space),$(1))))
axis = $(if $(strip $(2)),'$(1)=$(subst ','\'',$(call values,$(2)))')

SELECTION = $(call axis,dataset,$(DATASETS)) $(call axis,backbone,$(BACKBONES)) \
	$(call axis,seed,$(SEEDS)) $(if $(filter-out 0,$(DRY)),--dry-run) $(ARGS)

.PHONY: $(EXPERIMENTS) paper study

$(EXPERIMENTS): $(READY)
	$(BIN)/smoothgraph train -m experiment=$@ $(strip $(SELECTION))

paper study: $(READY)
	$(BIN)/smoothgraph $@ $(strip $(SELECTION))
