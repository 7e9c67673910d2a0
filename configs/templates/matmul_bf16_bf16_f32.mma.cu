{% include "cuda/mma.cu" %}
