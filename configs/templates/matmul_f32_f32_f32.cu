{% include "cuda/cores.cu" %}
