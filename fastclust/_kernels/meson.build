fastclust_cc = meson.get_compiler('c')
fastclust_avx2 = ['-mavx2', '-mfma', '-mbmi', '-mpopcnt']
fastclust_avx512 = fastclust_avx2 + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
fastclust_flags = {'baseline': []}
# Cython's inlined shortcuts through Python objects serve no inner loop, and only make the wheel larger.
fastclust_c_args = ['-DCYTHON_UNPACK_METHODS=0', '-DCYTHON_USE_PYLONG_INTERNALS=0', '-DCYTHON_FAST_THREAD_STATE=0']
if fastclust_cc.get_argument_syntax() == 'gcc'
  # Set here, since a host's -O2 or -std=c11 would cost a factor of three and the fused multiply-adds.
  # A checked build is for sanitizers, under which -O3 takes several times as long to compile.
  fastclust_c_args += [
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

# These variants add only integer dot products to another, and take the rest of their kernels from it.
fastclust_extends = {'avxvnni': 'avx2', 'avx512vnni': 'avx512', 'dotprod': 'baseline'}

fastclust_wanted = get_variable('fastclust_variants', [])
foreach fastclust_variant : fastclust_wanted
  fastclust_wanted += [fastclust_extends.get(fastclust_variant, fastclust_variant)]
endforeach
# The folders that each kind of kernel is built into.
fastclust_builds = {'portable': ['portable'], 'vector': [], 'dot': []}
foreach fastclust_variant, fastclust_args : fastclust_flags
  if fastclust_wanted.length() > 0 and fastclust_variant not in fastclust_wanted
    continue
  elif fastclust_args.length() > 0 and not fastclust_cc.has_multi_arguments(fastclust_args)
    continue
  endif
  foreach fastclust_kind : fastclust_variant in fastclust_extends ? ['dot'] : ['dot', 'vector']
    fastclust_builds += {fastclust_kind: fastclust_builds[fastclust_kind] + [fastclust_variant]}
  endforeach
endforeach

# Each kernel is translated to C once, and all share one copy of Cython's memoryview code.
fastclust_kernels = fastclust_package + '._kernels'
fastclust_checks = get_variable('fastclust_checked', false).to_string('True', 'False')
fastclust_directives = [
  '-3',
  '-Xboundscheck=' + fastclust_checks,
  '-Xinitializedcheck=' + fastclust_checks,
  '-Xwraparound=False,cdivision=True,auto_pickle=False,binding=False,freethreading_compatible=True',
  '-Xembedsignature=True,embedsignature.format=clinic',  # so that stubtest can check the parameters
]
fastclust_headers = run_command(
  fastclust_python, '-c', 'import glob, sys; print(*glob.glob("**/*.pxd", root_dir=sys.argv[1], recursive=1))',
  meson.current_source_dir(), check: true,
).stdout().replace('\\', '/').split()
if fastclust_package != 'fastclust'
  # Cython looks for a relative cimport under its full name, which a host's folders need not spell.
  foreach fastclust_path : fastclust_headers
    fastclust_module = fastclust_kernels + '.' + fastclust_path.replace('/', '.')
    configure_file(input: fastclust_path, output: fastclust_module, copy: true)
  endforeach
  fastclust_directives += ['-I', meson.current_build_dir()]
endif
fastclust_python.extension_module(
  'memoryviews',
  custom_target(
    output: 'memoryviews.c',
    command: [
      fastclust_python, '-m', 'cython', '-3', '-Xfreethreading_compatible=True',
      '--generate-shared=@OUTPUT@', '--module-name', fastclust_kernels + '.memoryviews',
    ],
  ),
  c_args: fastclust_c_args,
  subdir: fastclust_folder / '_kernels',
  install: true,
)

# The kind of each kernel, by its top folder. One process translates a folder.
fastclust_folders = {}
foreach fastclust_line : import('fs').read('kernels.txt').splitlines()
  if fastclust_line != '' and not fastclust_line.startswith('#')
    fastclust_path = fastclust_line.split()[1]
    fastclust_top = fastclust_path.split('/')[0]
    fastclust_kinds = fastclust_folders.get(fastclust_top, {}) + {fastclust_path: fastclust_line.split()[0]}
    fastclust_folders += {fastclust_top: fastclust_kinds}
  endif
endforeach

fastclust_sources = ['__init__.py', 'kernels.txt']
foreach fastclust_top, fastclust_kinds : fastclust_folders
  fastclust_paths = fastclust_kinds.keys()
  fastclust_inputs = []
  fastclust_outputs = []
  foreach fastclust_path : fastclust_paths
    fastclust_inputs += [fastclust_path + '.pyx']
    fastclust_outputs += [fastclust_path.split('/')[-1] + '.c']
    fastclust_sources += [fastclust_path + '.pyi']
    foreach fastclust_part : [fastclust_top, import('fs').parent(fastclust_path)]
      if fastclust_part / '__init__.py' not in fastclust_sources
        fastclust_sources += [fastclust_part / '__init__.py']
      endif
    endforeach
  endforeach
  fastclust_c = custom_target(
    output: fastclust_outputs,
    depend_files: fastclust_inputs + fastclust_headers,
    command: [
      fastclust_python, files('translate.py'), fastclust_kernels, '@OUTDIR@', ' '.join(fastclust_paths),
      fastclust_directives, '--shared', fastclust_kernels + '.memoryviews',
    ],
  )
  foreach fastclust_number : range(fastclust_paths.length())
    fastclust_path = fastclust_paths[fastclust_number]
    foreach fastclust_variant : fastclust_builds[fastclust_kinds[fastclust_path]]
      fastclust_python.extension_module(
        fastclust_path.split('/')[-1],
        fastclust_c[fastclust_number],
        c_args: fastclust_c_args + fastclust_flags.get(fastclust_variant, []),
        include_directories: 'core',
        build_subdir: fastclust_variant,
        subdir: fastclust_folder / '_kernels' / fastclust_variant,
        install: true,
      )
    endforeach
  endforeach
endforeach
fastclust_python.install_sources(fastclust_sources, preserve_path: true, subdir: fastclust_folder / '_kernels')
