{# What the built-in matmul templates share. #}

{# Tiles run in bands of `band` rows, column by column, so that those in flight share operands in L2. #}
{% macro find_tile(band) -%}
struct Tile {
  Position batch, row, column;
};

__device__ __forceinline__ Tile find_tile(unsigned number, unsigned row_tiles, unsigned column_tiles) {
  const unsigned place = number % (row_tiles * column_tiles);
  const unsigned top = place / ({{ band }} * column_tiles) * {{ band }};
  const unsigned height = row_tiles % {{ band }} == 0 || top + {{ band }} <= row_tiles ? {{ band }} : row_tiles % {{ band }};
  const unsigned in_band = place % ({{ band }} * column_tiles);
  return {Position(number / (row_tiles * column_tiles)), Position(top + in_band % height), Position(in_band / height)};
}
{%- endmacro %}

{# A test of `position < size`, left out where whole tiles make it certain. #}
{% macro within(position, size, tile) -%}
{{ "true" if size.is_multiple_of(tile) else position ~ " < " ~ size }}
{%- endmacro %}

{% macro shared_address() -%}
__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return unsigned(__cvta_generic_to_shared(pointer));
}
{%- endmacro %}
