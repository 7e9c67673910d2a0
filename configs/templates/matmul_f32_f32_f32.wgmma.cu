{% include "cuda/wgmma.cu" %}
