project('fastclust', 'c', 'cython', meson_version: '>=1.10', default_options: ['buildtype=release'])

fastclust_variants = get_option('variants')
fastclust_checked = get_option('checked')
if not (get_option('debug') or fastclust_checked)
  # The names of functions would be a tenth of the wheel. For a profiler, set -Ddebug=true.
  add_project_link_arguments(meson.get_compiler('c').get_supported_link_arguments('-s'), language: 'c')
endif
subdir('fastclust')
