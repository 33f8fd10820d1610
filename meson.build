project('fastclust', 'c', 'cython', meson_version: '>=1.10', default_options: ['buildtype=release'])

fastclust_variants = get_option('variants')
fastclust_checked = get_option('checked')
subdir('fastclust')
