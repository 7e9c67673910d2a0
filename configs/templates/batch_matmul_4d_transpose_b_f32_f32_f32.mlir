{% include "tiles/outer.mlir" %}
