# How the report spells the shipped names. Any other name is shown as it is.
dataset:
  demo: demo (generated)
  synthetic: synthetic (generated)
  cora: Cora
  citeseer: Citeseer
  pubmed: Pubmed
  coauthor_cs: Coauthor CS
  amazon_computers: Amazon Computers
  actor: Actor
  minesweeper: minesweeper (synthetic)
  squirrel_filtered: Squirrel (filtered)
  chameleon_filtered: Chameleon (filtered)
  imdb: IMDB
  flickr: Flickr
  reddit: Reddit
  reddit (dense): Reddit (dense)
  reddit (sparse): Reddit (sparse)
  ogbn_arxiv: ogbn-arxiv
  ogbn_products: ogbn-products
  ogbn_proteins: ogbn-proteins
  ogbn_mag: ogbn-mag
  aminer_cs: AMiner-CS
  reddit_grand: Reddit (GRAND+)
  amazon2m: Amazon2M
  mag_scholar_c: MAG-Scholar-C
  computers_tenth: Computers, a tenth labelled
  facebook_tenth: facebook, a tenth labelled
backbone:
  graphsage: GraphSAGE
  cluster_gcn: Cluster-GCN
  graphsaint: GraphSAINT
  graphsaint_few_labels: GraphSAINT (few labels)
  mlp: MLP
  sign: SIGN
  correct_smooth: C&S
  label_propagation: Label propagation
  grand_plus: GRAND+
  gcn: GCN
  gat: GAT
  appnp: APPNP
  gcnii: GCNII
  grand: GRAND
  fastgcn: FastGCN
  sgc: SGC
  linkx: LINKX
  gbp: GBP
  pprgo: PPRGo
regularizer:
  plain: Plain
  ls: LS
  als: ALS
  als_no_propagation: ALS without propagation
  als_no_refinement: ALS without refinement
  als_no_pacing: ALS without pacing
  posterior: Posterior
  teacher: Teacher
  flag: FLAG
# Settings that the papers write as part of the backbone's name.
suffix:
  backbone.matrix=ppr: (P)
  backbone.matrix=avg: (A)
  backbone.matrix=single: (S)
  backbone.balanced=true: (balanced)
  features=labels: + label input
  features=masked_labels: + masked labels
# For figures only: pdfLaTeX has no subscript letters.
symbol:
  pacing.rate: r
  regularizer.kl_weight: γ
  regularizer.residual: β
  regularizer.steps: K
  backbone.consistency: λₘₐₓ
  backbone.threshold: γ
  backbone.top_k: k
  backbone.r_max: rₘₐₓ
  backbone.order: N
axis:
  protocol.label_noise: Share of wrong labels
  protocol.label_rate: Share of training labels kept
  pacing.rate: Pacing rate r
  regularizer.kl_weight: KL weight γ
  regularizer.residual: Residual strength β
  regularizer.steps: Propagation steps K
  backbone.consistency: Consistency weight λₘₐₓ
  backbone.threshold: Confidence threshold γ
  backbone.top_k: Neighbours kept k
  backbone.order: Propagation order N
