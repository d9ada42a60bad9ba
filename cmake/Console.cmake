# Bundles web/ into a list of files that the server includes.
find_program(NPM npm REQUIRED)
find_program(NODE node REQUIRED)

set(web ${PROJECT_SOURCE_DIR}/web)
set(CONSOLE_FOLDER ${PROJECT_BINARY_DIR}/console)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
list(FILTER web_sources EXCLUDE REGEX "\\.d\\.ts$")

add_custom_command(
  OUTPUT ${web}/node_modules/.package-lock.json
  COMMAND ${NPM} ci --ignore-scripts --no-audit --no-fund --loglevel=error
  DEPENDS ${web}/package-lock.json
  WORKING_DIRECTORY ${web})
add_custom_command(
  OUTPUT ${CONSOLE_FOLDER}/console_files.inc
  COMMAND ${NODE} build.mjs ${CONSOLE_FOLDER}/console_files.inc
  DEPENDS ${web_sources} ${web}/build.mjs ${web}/node_modules/.package-lock.json
  WORKING_DIRECTORY ${web})
add_custom_target(console DEPENDS ${CONSOLE_FOLDER}/console_files.inc)
