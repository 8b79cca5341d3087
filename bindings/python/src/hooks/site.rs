//! Swaps the C function inside a builtin's definition, which reaches every reference to the
//! builtin, however early it was taken, and costs nothing once swapped back.

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::ffi::{self, PyInterpreterState, PyMethodDef};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyCFunction;

use super::layout;
use crate::errors;
use crate::gil_cell::GilCell;

static OUR_INTERPRETER: AtomicPtr<PyInterpreterState> = AtomicPtr::new(null_mut());

/// Whether the calling thread runs in the interpreter that imported tickline.
#[inline(always)]
pub fn is_our_interpreter() -> bool {
    // SAFETY: it is called from builtins, so the thread has an interpreter.
    unsafe { ffi::PyInterpreterState_Get() == OUR_INTERPRETER.load(Relaxed) }
}

/// What a hook knows of the builtin that it stands in for.
pub struct Site {
    function: AtomicPtr<c_void>,
    /// A twin of the builtin that is never hooked.
    original: PyOnceLock<Py<PyAny>>,
    /// The Python function that answers in its place, for a forwarded hook.
    pub replacement: PyOnceLock<Py<PyAny>>,
}

impl Site {
    pub const fn new() -> Self {
        Self {
            function: AtomicPtr::new(null_mut()),
            original: PyOnceLock::new(),
            replacement: PyOnceLock::new(),
        }
    }

    #[inline(always)]
    pub fn original_function(&self) -> *mut c_void {
        self.function.load(Relaxed)
    }

    /// The builtin as it was. A method takes its receiver first.
    pub fn original<'py>(&self, py: Python<'py>) -> &Bound<'py, PyAny> {
        let original = self.original.get(py);
        original.expect("a hook runs only once bound").bind(py)
    }
}

/// A hook that is not yet tied to a builtin.
pub struct Unbound {
    pub site: &'static Site,
    pub entry_point: fn(c_int) -> Option<*mut c_void>,
}

/// Makes an [`Unbound`] hook, with a site of its own, that `$answer` answers.
macro_rules! hook {
    ($answer:expr) => {{
        use $crate::hooks::call::{Answer, Call, Hook, entry_point};
        use $crate::hooks::site::{Site, Unbound};
        struct This;
        impl Hook for This {
            #[inline(always)]
            fn site() -> &'static Site {
                static SITE: Site = Site::new();
                &SITE
            }
            #[inline(always)]
            fn answer<'py>(call: Call<'py>) -> Answer<'py> {
                $answer(call)
            }
        }
        Unbound {
            site: This::site(),
            entry_point: entry_point::<This>,
        }
    }};
}
pub(crate) use hook;

struct Swap {
    field: &'static AtomicPtr<c_void>,
    /// The function that is not in the definition now. Keeping whatever was displaced lets another
    /// library's patch survive ours.
    other: *mut c_void,
}

impl Swap {
    #[inline]
    fn trade(&mut self) {
        let displaced = self.field.load(Relaxed);
        self.field.store(self.other, Relaxed);
        self.other = displaced;
    }
}

/// Hooks that go on and off together.
pub struct Group {
    swaps: GilCell<RefCell<Vec<Swap>>>,
    is_on: GilCell<Cell<bool>>,
}

/// Every site that is bound, by its definition.
static SITES: GilCell<RefCell<Vec<(*mut PyMethodDef, &'static Site)>>> =
    GilCell::new(RefCell::new(Vec::new()));

impl Group {
    pub const fn new() -> Self {
        Self {
            swaps: GilCell::new(RefCell::new(Vec::new())),
            is_on: GilCell::new(Cell::new(false)),
        }
    }

    /// Ties `hook` to `owner.name`, unless it is tied already. It is in whenever the group is.
    pub fn bind(&self, owner: &Bound<'_, PyAny>, name: &str, hook: Unbound) -> PyResult<()> {
        let py = owner.py();
        if hook.site.original.get(py).is_some() {
            return Ok(());
        }
        let label = format!("{}.{name}", owner.getattr("__name__")?);
        let builtin = owner.getattr("__dict__")?.get_item(name)?;
        let def = layout::definition(&builtin, &label)?;
        // SAFETY: `def` is a checked definition. Definitions are static, and their function is a
        // pointer-sized field that other interpreters may read at any time.
        let (flags, field) = unsafe {
            let field = (&raw mut (*def).ml_meth).cast::<*mut c_void>();
            ((*def).ml_flags, AtomicPtr::from_ptr(field))
        };
        let Some(other) = (hook.entry_point)(flags) else {
            let message = format!("cannot put {label} on the clock: unknown convention {flags:#x}");
            return Err(errors::named(py, "UnsupportedError", message));
        };
        if hook
            .site
            .original
            .set(py, twin(&builtin, def)?.unbind())
            .is_err()
        {
            return Ok(());
        }
        // SAFETY: the GIL is held.
        OUR_INTERPRETER.store(unsafe { ffi::PyInterpreterState_Get() }, Relaxed);
        hook.site.function.store(field.load(Relaxed), Relaxed);
        SITES.get(py).borrow_mut().push((def, hook.site));
        let mut swap = Swap { field, other };
        if self.is_on.get(py).get() {
            swap.trade();
        }
        self.swaps.get(py).borrow_mut().push(swap);
        Ok(())
    }

    /// As [`bind`](Self::bind), for a builtin that some versions or platforms lack.
    pub fn bind_if_present(
        &self,
        owner: &Bound<'_, PyAny>,
        name: &str,
        hook: Unbound,
    ) -> PyResult<()> {
        match owner.hasattr(name)? {
            true => self.bind(owner, name, hook),
            false => Ok(()),
        }
    }

    /// Puts the hooks in, or takes them out.
    pub fn turn(&self, py: Python<'_>, on: bool) {
        if self.is_on.get(py).replace(on) != on {
            let mut swaps = self.swaps.get(py).borrow_mut();
            swaps.iter_mut().for_each(Swap::trade);
        }
    }
}

/// A builtin like `builtin`, with a definition of its own.
fn twin<'py>(builtin: &Bound<'py, PyAny>, def: *mut PyMethodDef) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: `def` is `builtin`'s checked definition, and its copy is never freed.
    unsafe {
        let copy = Box::into_raw(Box::new(def.read()));
        let twin = if builtin.is_instance_of::<PyCFunction>() {
            let receiver = ffi::PyCFunction_GetSelf(builtin.as_ptr());
            ffi::PyCFunction_NewEx(copy, receiver, null_mut())
        } else {
            let owner = builtin.getattr("__objclass__")?;
            match (*def).ml_flags & ffi::METH_CLASS {
                0 => ffi::PyDescr_NewMethod(owner.as_ptr().cast(), copy),
                _ => ffi::PyDescr_NewClassMethod(owner.as_ptr().cast(), copy),
            }
        };
        Bound::from_owned_ptr_or_err(builtin.py(), twin)
    }
}

/// `builtin` as it is with no hook on it. Anything that tickline does not hook is given back.
#[pyfunction]
pub fn original<'py>(builtin: Bound<'py, PyAny>) -> Bound<'py, PyAny> {
    let py = builtin.py();
    let Ok(def) = layout::definition(&builtin, "") else {
        return builtin;
    };
    let sites = SITES.get(py).borrow();
    let site = sites.iter().find(|(bound, _)| *bound == def);
    site.map_or(builtin, |(_, site)| site.original(py).clone())
}
