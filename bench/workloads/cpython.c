// usage: app LIBRARY_FOLDER SCRIPT ARGUMENT... Runs the script, the same way each time.
#include <Python.h>

int main(int argc, char** argv) {
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.isolated = 0;
  config.site_import = 0;
  config.write_bytecode = 0;
  config.use_hash_seed = 1;
  config.module_search_paths_set = 1;
  PyConfig_SetBytesArgv(&config, argc - 2, argv + 2);
  PyConfig_SetBytesString(&config, &config.home, argv[1]);
  PyConfig_SetBytesString(&config, &config.run_filename, argv[2]);
  PyWideStringList_Append(&config.module_search_paths, config.home);
  const PyStatus status = Py_InitializeFromConfig(&config);
  if (PyStatus_Exception(status)) Py_ExitStatusException(status);
  return Py_RunMain();
}
