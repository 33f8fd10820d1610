# This file stands alone: a host that vendors the folder sets `fastclust_package` and calls subdir().
fastclust_package = get_variable('fastclust_package', 'fastclust')
fastclust_folder = fastclust_package.replace('.', '/')
fastclust_python = import('python').find_installation(pure: false)

fastclust_caches = run_command(
  fastclust_python, '-c',
  'import glob, sys; print(*(f + "__pycache__" for f in glob.glob("**/", root_dir=sys.argv[1], recursive=1)))',
  meson.current_source_dir(), check: true,
)
install_subdir(
  '.',
  install_dir: fastclust_python.get_install_dir() / fastclust_folder,
  install_tag: 'python-runtime',
  strip_directory: true,
  exclude_files: 'meson.build',
  exclude_directories: ['_kernels', '__pycache__'] + fastclust_caches.stdout().split(),
)

subdir('_kernels')
