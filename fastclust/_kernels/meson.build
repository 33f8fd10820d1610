# Kernels that use no vector types are built once.
fastclust_plain_kernels = [
  'cpu',
  'bell',
  'nests',
  'line',
  'layout',
  'candidates',
  'copies',
  'numbering',
  'shortlists',
  'sparse_source',
  'sweep',
]
# The others are built for each CPU variant, into a folder of that name. __init__.py lists them too.
fastclust_vector_kernels = [
  'reader',
  'canonical',
  'centers',
  'every_pair',
  'screen',
  'byte_screen',
  'sparse_screen',
  'sparse_lanes',
  'bounds',
  'seeding',
  'tally',
  'medians',
  'members',
  'sparse_tally',
  'surveys',
  'kdtree',
  'packing',
  'short_screen',
  'leaf_scores',
  'leaf_scan',
  'leaf_search',
  'leaf_seeding',
  'sparse_seeding',
  'hartigan',
  'random_swaps',
  'leaf_paths',
  'source',
  'tiled_gaps',
  'formulas',
  'silhouette',
  'clusters',
  'merge_order',
  'lazy_matrix',
  'transforms',
  'means',
  'sparse_means',
  'neighbors',
  'forest',
  'boruvka',
  'prim',
  'merging',
  'scanner',
  'packed',
  'boxed',
  'listed',
]
# Variants that add only integer dot products rebuild only the kernels that use them.
fastclust_dot_kernels = ['byte_screen', 'short_screen', 'leaf_scores']

fastclust_cc = meson.get_compiler('c')
fastclust_avx2 = ['-mavx2', '-mfma', '-mbmi', '-mpopcnt']
fastclust_avx512 = fastclust_avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
fastclust_flags = {'baseline': []}
fastclust_c_args = []
if fastclust_cc.get_argument_syntax() == 'gcc'
  # Set here, since a host's -O2 or -std=c11 would cost a factor of three and the fused multiply-adds.
  # A checked build is for sanitizers, under which -O3 takes several times as long to compile.
  fastclust_c_args = [
    get_variable('fastclust_checked', false) ? '-O1' : '-O3',
    '-ffp-contract=fast', '-fno-math-errno', '-fno-trapping-math', '-fno-strict-aliasing',
  ]
  if host_machine.cpu_family() == 'x86_64'
    fastclust_flags += {
      'avx2': fastclust_avx2,
      'avxvnni': fastclust_avx2 + ['-mavxvnni'],
      'avx512': fastclust_avx512,
      'avx512vnni': fastclust_avx512 + ['-mavx512vnni'],
    }
  elif host_machine.cpu_family() == 'aarch64'
    fastclust_flags += {'dotprod': ['-march=armv8.2-a+dotprod']}
  endif
endif

# Each kernel is translated to C once, and all share one copy of Cython's memoryview code.
fastclust_cython = meson.get_compiler('cython').cmd_array()
fastclust_kernels = fastclust_package + '._kernels'
fastclust_checks = get_variable('fastclust_checked', false).to_string('True', 'False')
fastclust_directives = [
  '-3',
  '-Xboundscheck=' + fastclust_checks,
  '-Xinitializedcheck=' + fastclust_checks,
  '-Xwraparound=False,cdivision=True,auto_pickle=False,binding=False',
]
if fastclust_package != 'fastclust'
  # Cython looks for a relative cimport under its full name, which a host's folders need not spell.
  fastclust_headers = run_command(
    fastclust_python, '-c', 'import glob, sys; print(*glob.glob("*.pxd", root_dir=sys.argv[1]))',
    meson.current_source_dir(), check: true,
  )
  foreach fastclust_name : fastclust_headers.stdout().split()
    configure_file(input: fastclust_name, output: fastclust_kernels + '.' + fastclust_name, copy: true)
  endforeach
  fastclust_directives += ['-I', meson.current_build_dir()]
endif
fastclust_c = {
  'memoryviews': custom_target(
    output: 'memoryviews.c',
    command: [
      fastclust_cython, '-3', '--generate-shared=@OUTPUT@',
      '--module-name', fastclust_kernels + '.memoryviews',
    ],
  ),
}
foreach fastclust_name : fastclust_plain_kernels + fastclust_vector_kernels
  fastclust_c += {
    fastclust_name: custom_target(
      input: fastclust_name + '.pyx',
      output: fastclust_name + '.c',
      depfile: fastclust_name + '.c.dep',
      command: [
        fastclust_cython, fastclust_directives, '--depfile',
        '--module-name', fastclust_kernels + '.' + fastclust_name,
        '--shared', fastclust_kernels + '.memoryviews',
        '@INPUT@', '--output-file', '@OUTPUT@',
      ],
    ),
  }
  fastclust_python.install_sources(fastclust_name + '.pyi', subdir: fastclust_folder / '_kernels')
endforeach
fastclust_python.install_sources('__init__.py', subdir: fastclust_folder / '_kernels')

foreach fastclust_name : ['memoryviews'] + fastclust_plain_kernels
  fastclust_python.extension_module(
    fastclust_name,
    fastclust_c[fastclust_name],
    c_args: fastclust_c_args,
    subdir: fastclust_folder / '_kernels',
    install: true,
  )
endforeach

fastclust_variants = get_variable('fastclust_variants', [])
foreach fastclust_variant, fastclust_args : fastclust_flags
  if fastclust_variants.length() > 0 and fastclust_variant not in fastclust_variants
    continue
  elif fastclust_args.length() > 0 and not fastclust_cc.has_multi_arguments(fastclust_args)
    continue
  endif
  fastclust_dot_only = fastclust_variant in ['avxvnni', 'avx512vnni', 'dotprod']
  foreach fastclust_name : fastclust_dot_only ? fastclust_dot_kernels : fastclust_vector_kernels
    fastclust_python.extension_module(
      fastclust_name,
      fastclust_c[fastclust_name],
      c_args: fastclust_c_args + fastclust_args,
      build_subdir: fastclust_variant,
      subdir: fastclust_folder / '_kernels' / fastclust_variant,
      install: true,
    )
  endforeach
endforeach
