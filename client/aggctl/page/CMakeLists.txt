# The page's sources become the bytes of two C arrays. The scripts are joined into one module, which
# makes their imports and exports needless; each comes after those that it imports.
function(mpiwatch_embed output)
  set(joined "")
  foreach(source IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
    file(READ ${source} text)
    string(APPEND joined "\n${text}")
  endforeach()
  string(REGEX REPLACE "\nimport [^\n]*" "" joined "${joined}")
  string(REPLACE "\nexport " "\n" joined "${joined}")
  string(HEX "${joined}" hex)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${output} CONTENT "${bytes}\n")
endfunction()

mpiwatch_embed(page_script.inc units.js dom.js probe.js axes.js grid.js bars.js table.js heatmap.js
               matrix.js throughput.js flame.js tables.js trace_calls.js trace_paint.js
               trace_tips.js trace.js report.js scaling.js comparison.js main.js)
mpiwatch_embed(page_style.inc theme.css layout.css charts.css)
