#include "src/destination.hpp"

#include <dlfcn.h>

#include <optional>
#include <string>

#include "device/module.hpp"
#include "host/search.hpp"
#include "src/complex_returns.hpp"

namespace semblas::exports {
namespace {

using host::LoadedLibrary;
using host::Object;

/// What the loader would have bound a caller to.
struct Binding {
  AddressRange callers = all_callers;
  void* address = nullptr;
  std::optional<Object> owner;
  bool is_stand_in = false;  ///< Then there is neither address nor owner.
};

/// dlsym in the global scope, which leaves nothing for the program's dlerror.
void* find_global(void* scope, const std::string& symbol) {
  void* const address = dlsym(scope, symbol.c_str());
  if (address == nullptr) dlerror();
  return address;
}

std::optional<Binding> bind(void* address, AddressRange callers) {
  const auto owner = host::object_at(address);
  if (!owner || owner->defines("semblas_resolve")) return std::nullopt;
  if (owner->is_semblas()) return Binding{.callers = callers, .is_stand_in = true};
  owner->pin();
  return Binding{callers, address, owner};
}

/// Code made at run time is in no object, and is told apart by its neighbourhood.
AddressRange callers_like(const void* caller) {
  if (const auto object = host::object_at(caller)) return object->addresses;
  constexpr Index neighbourhood = Index{1} << 12;
  return Range{0, neighbourhood} + round_down(address_of(caller), neighbourhood);
}

/// The loader's own order: the global scope, then what the calling module needs.
std::optional<Binding> bind_in_scope(const std::string& symbol, const void* caller) {
  if (auto global = bind(find_global(RTLD_NEXT, symbol), all_callers)) return global;
  const auto module = host::object_at(caller);
  return module ? bind(module->find(symbol), module->addresses) : std::nullopt;
}

/// After a tail call, or one through libffi, the return address says nothing of the library.
Binding bind_anywhere(const std::string& symbol, const void* caller) {
  const AddressRange callers = callers_like(caller);
  for (const Object& object : host::loaded_objects()) {
    void* const address = object.find(symbol);
    if (!object.holds(address)) continue;
    if (auto binding = bind(address, callers)) return *binding;
  }
  return {callers};
}

/// Julia's library is behind libblastrampoline, whose own symbols now lead to us.
host::Routine find_julias(std::string_view plain_symbol) {
  return host::find_loaded(plain_symbol, {.suffixed = true}, [](const LoadedLibrary& library) {
    return !library.object().defines("lbt_forward");
  });
}

/// Another library may well have a function `dger` or `cher` of its own.
bool is_namesake(const Binding& own, const Spelling& spelling, std::string_view name) {
  if (spelling.interface != Interface::fortran || spelling.symbol(name).ends_with('_'))
    return false;
  return spelling.naming.find(*own.owner, spelling.plain_symbol(name)) == nullptr;
}

void* find_xerbla(const Destination& destination, host::Naming naming, const void* caller) {
  void* xerbla = naming == host::Naming{} ? find_global(RTLD_DEFAULT, "xerbla_") : nullptr;
  if (const auto module = host::object_at(caller); xerbla == nullptr && module) {
    xerbla = naming.find(*module, "xerbla_");
  }
  return xerbla != nullptr ? xerbla : destination.library->find_own("xerbla_");
}

bool is_mkl(const Object& object) { return object.find("MKL_Get_Version") != nullptr; }

/// MKL passes cblas_xerbla a name and a position. A stand-in's caller that brings its own expects
/// them the other way round, and would crash.
bool would_misreport(const host::Routine& routine, std::string_view symbol) {
  if (!symbol.starts_with("cblas_") || !is_mkl(routine.library->object())) return false;
  const auto handler = host::object_at(find_global(RTLD_DEFAULT, "cblas_xerbla"));
  return handler && !handler->is_semblas() && !is_mkl(*handler);
}

/// gemmt belongs with the caller's gemm, whether or not that library has one.
Destination find_beside_gemm(const Spelling& spelling, std::string_view name, const void* caller) {
  Destination destination = find_destination(spelling, name.substr(0, 5), caller);
  if (destination.library == nullptr) host::exit_for_want_of(spelling.symbol(name));
  destination.target = destination.library->find_own(spelling.plain_symbol(name));
  destination.rejecter = destination.target;
  if (destination.target == nullptr) {
    destination.rejecter = find_xerbla(destination, spelling.naming, caller);
  }
  return destination;
}

/// Our module with Netlib's LAPACKE, which takes 32-bit integers.
std::optional<Object> load_own_lapacke() {
  const std::string path = device::find_module("lapacke");
  std::string reason;
  return path.empty() ? std::nullopt : host::load_object(path, reason);
}

/// A LAPACKE that calls the Fortran names brings its calls to us by itself. MKL's does not, so
/// Netlib's takes its place.
Destination find_lapacke(const std::string& symbol, const void* caller) {
  const auto in_scope = bind_in_scope(symbol, caller);
  const Binding own = in_scope ? *in_scope : bind_anywhere(symbol, caller);
  const bool is_replaced =
      !own.owner || (is_mkl(*own.owner) && !LoadedLibrary::of(*own.owner, {}).has_wide_integers());
  const std::optional<Object> netlib = is_replaced ? load_own_lapacke() : std::nullopt;
  if (!netlib && !own.owner) host::exit_for_want_of(symbol);
  if (!netlib) return {own.callers, own.address};
  if (void* const asks = own.owner ? own.owner->find("LAPACKE_get_nancheck") : nullptr) {
    reinterpret_cast<void (*)(int)>(netlib->find("LAPACKE_set_nancheck"))(
        reinterpret_cast<int (*)()>(asks)());
  }
  return {own.callers, netlib->find(symbol)};
}

}  // namespace

Destination find_destination(const Spelling& spelling, std::string_view name, const void* caller,
                             bool writes_integers) {
  const std::string symbol = spelling.symbol(name);
  if (spelling.interface == Interface::lapacke) return find_lapacke(symbol, caller);
  const std::string plain_symbol = spelling.plain_symbol(name);
  const bool is_exported = spelling.entrance == Entrance::exported;

  auto binding = is_exported ? bind_in_scope(symbol, caller) : std::nullopt;
  if (name.substr(1).starts_with("gemmt") && !(binding && binding->owner)) {
    return find_beside_gemm(spelling, name, caller);
  }
  if (!is_exported) binding = Binding{.is_stand_in = spelling.entrance == Entrance::stand_in};
  if (!binding) binding = bind_anywhere(symbol, caller);

  host::Routine own;
  if (binding->owner) {
    if (is_namesake(*binding, spelling, name)) return {binding->callers, binding->address};
    own = {binding->address, &LoadedLibrary::of(*binding->owner, spelling.naming)};
  } else if (spelling.entrance == Entrance::julia) {
    own = find_julias(plain_symbol);
  } else if (binding->is_stand_in && !spelling.naming.suffixed) {
    own = host::find_installed(plain_symbol, /*wide=*/false);
  }

  const bool is_wide = own ? own.library->has_wide_integers() : spelling.naming.suffixed;
  host::Routine used = host::find_chosen(plain_symbol, is_wide);
  if (!used || (writes_integers && used.library->has_wide_integers() != is_wide)) used = own;
  if (!used) used = host::find_installed(plain_symbol, writes_integers && is_wide);
  if (!used) host::exit_for_want_of(symbol);
  return {binding->callers, used.address, (own ? own : used).address, used.library, is_wide};
}

void* find_ungated(Entrance entrance, std::string_view symbol) {
  host::Routine routine;
  if (entrance == Entrance::julia) {
    routine = find_julias(symbol.substr(0, symbol.rfind("64_")));
  } else {
    routine = host::find_chosen(symbol, /*wide=*/false);
    // How a chosen library returns a complex number is not known, and MKL's way is not fixed.
    const bool is_unknown =
        routine && returns_complex(symbol) && !is_mkl(routine.library->object());
    if (!routine || is_unknown || would_misreport(routine, symbol)) {
      routine = host::find_installed(symbol, /*wide=*/false);
    }
    if (routine && returns_complex(symbol) && is_mkl(routine.library->object())) {
      routine.address = as_gfortran_returns(symbol, routine.library->object());
    }
  }
  if (!routine) host::exit_for_want_of(symbol);
  return routine.address;
}

}  // namespace semblas::exports
