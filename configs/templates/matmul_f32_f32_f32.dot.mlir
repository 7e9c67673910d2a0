{% include "tiles/dot.mlir" %}
