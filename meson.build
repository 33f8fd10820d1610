project('fastclust', 'c', 'cython', meson_version: '>=1.10', default_options: ['buildtype=release'])

fastclust_variants = get_option('variants')
fastclust_checked = get_option('checked')
if not (get_option('debug') or fastclust_checked)
  # Symbols, unwind tables and call stubs would be a sixth of the wheel. For a profiler, set -Ddebug=true.
  cc = meson.get_compiler('c')
  add_project_arguments(cc.get_supported_arguments('-fno-asynchronous-unwind-tables', '-fno-plt'), language: 'c')
  add_project_link_arguments(cc.get_supported_link_arguments('-s'), language: 'c')
endif
subdir('fastclust')
