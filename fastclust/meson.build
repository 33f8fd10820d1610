# This file stands alone: a host that vendors the folder sets `fastclust_package` and calls subdir().
fastclust_package = get_variable('fastclust_package', 'fastclust')
fastclust_folder = fastclust_package.replace('.', '/')
fastclust_python = import('python').find_installation(pure: false)

fastclust_python.install_sources('__init__.py', '_storage.py', 'LICENSE', 'py.typed', subdir: fastclust_folder)
foreach fastclust_part : [
  '_core', '_hierarchy', '_input', '_kmeans', '_metrics', '_neighbors', '_plot', 'sklearn',
]
  install_subdir(
    fastclust_part,
    install_dir: fastclust_python.get_install_dir() / fastclust_folder,
    install_tag: 'python-runtime',
    exclude_directories: '__pycache__',
  )
endforeach

subdir('_kernels')
