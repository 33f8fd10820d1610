# This file stands alone: a host that vendors the folder sets `fastclust_package` and calls subdir().
fastclust_package = get_variable('fastclust_package', 'fastclust')
fastclust_folder = fastclust_package.replace('.', '/')
fastclust_python = import('python').find_installation(pure: false)

fastclust_python.install_sources(
  '__init__.py',
  '_blocks.py',
  '_checks.py',
  '_forms.py',
  '_kdtree.py',
  '_memory.py',
  '_pdist.py',
  '_progress.py',
  '_routes.py',
  '_rows.py',
  '_silhouette.py',
  '_storage.py',
  '_threads.py',
  'sklearn.py',
  'LICENSE',
  'py.typed',
  subdir: fastclust_folder,
)
foreach fastclust_part : ['_hierarchy', '_kmeans', '_metrics', '_plot']
  install_subdir(
    fastclust_part,
    install_dir: fastclust_python.get_install_dir() / fastclust_folder,
    install_tag: 'python-runtime',
    exclude_directories: '__pycache__',
  )
endforeach

subdir('_kernels')
