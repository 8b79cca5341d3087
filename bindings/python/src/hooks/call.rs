//! One intercepted call, whichever of CPython's calling conventions it came by.

use std::ffi::{c_int, c_void};
use std::mem::transmute;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use pyo3::ffi::{self, Py_ssize_t, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::site::{self, Site};
use crate::calls::outlasting_shutdown;
use crate::errors;

type Object = *mut PyObject;
type Vector = *const Object;

/// What a hook gives back.
pub type Answer<'py> = PyResult<Bound<'py, PyAny>>;

/// Stands in for one builtin. The `hook!` macro implements it.
pub trait Hook {
    fn site() -> &'static Site;
    fn answer<'py>(call: Call<'py>) -> Answer<'py>;
}

#[derive(Clone, Copy)]
enum Arguments {
    /// NULL for a function that takes nothing.
    One(Object),
    Tuple(Object),
    TupleAndDict(Object, Object),
    Vector(Vector, Py_ssize_t),
    VectorAndNames(Vector, Py_ssize_t, Object),
    ClassVectorAndNames(Object, Vector, Py_ssize_t, Object),
}

/// The arguments are CPython's, and stay alive until the hook returns.
#[derive(Clone, Copy)]
pub struct Call<'py> {
    pub py: Python<'py>,
    pub site: &'static Site,
    receiver: Object,
    arguments: Arguments,
}

impl<'py> Call<'py> {
    /// The instance, the class of a class method, or the module of a function.
    pub fn receiver(self) -> Bound<'py, PyAny> {
        // SAFETY: every hooked builtin has a receiver, which lives through the call.
        unsafe { Bound::from_borrowed_ptr(self.py, self.receiver) }
    }

    /// The receiver's identity.
    pub fn address(self) -> usize {
        self.receiver.addr()
    }

    /// How many arguments were given by position.
    #[inline(always)]
    pub fn count(self) -> usize {
        match self.arguments {
            Arguments::One(argument) => usize::from(!argument.is_null()),
            // SAFETY: these conventions pass a tuple.
            Arguments::Tuple(tuple) | Arguments::TupleAndDict(tuple, _) => unsafe {
                ffi::PyTuple_Size(tuple) as usize
            },
            Arguments::Vector(_, count)
            | Arguments::VectorAndNames(_, count, _)
            | Arguments::ClassVectorAndNames(_, _, count, _) => count as usize,
        }
    }

    /// The argument at a position, if it was given there.
    #[inline(always)]
    pub fn argument(self, index: usize) -> Option<Bound<'py, PyAny>> {
        // SAFETY: the index is in range, and the arguments live through the call.
        (index < self.count()).then(|| unsafe {
            let argument = match self.arguments {
                Arguments::One(argument) => argument,
                Arguments::Tuple(tuple) | Arguments::TupleAndDict(tuple, _) => {
                    ffi::PyTuple_GetItem(tuple, index as Py_ssize_t)
                }
                Arguments::Vector(vector, _)
                | Arguments::VectorAndNames(vector, ..)
                | Arguments::ClassVectorAndNames(_, vector, ..) => *vector.add(index),
            };
            Bound::from_borrowed_ptr(self.py, argument)
        })
    }

    /// The arguments given by name, if any were.
    #[inline(always)]
    pub fn keywords(self) -> PyResult<Option<Bound<'py, PyDict>>> {
        match self.arguments {
            // SAFETY: this convention passes a dict or NULL.
            Arguments::TupleAndDict(_, dict) => Ok(unsafe {
                Bound::from_borrowed_ptr_or_opt(self.py, dict).map(|d| d.cast_into_unchecked())
            }),
            Arguments::VectorAndNames(vector, count, names)
            | Arguments::ClassVectorAndNames(_, vector, count, names)
                if !names.is_null() =>
            {
                let dict = PyDict::new(self.py);
                // SAFETY: `names` is a tuple, whose values follow the positional ones.
                unsafe {
                    let names = Bound::from_borrowed_ptr(self.py, names);
                    for (index, name) in names.cast_unchecked::<PyTuple>().iter().enumerate() {
                        let value = *vector.add(count as usize + index);
                        dict.set_item(name, Bound::from_borrowed_ptr(self.py, value))?;
                    }
                }
                Ok(Some(dict))
            }
            _ => Ok(None),
        }
    }

    /// The arguments of a builtin whose parameters are `names`. `None` if they do not fit, which
    /// the original explains best.
    #[inline(always)]
    pub fn parameters<const N: usize>(
        self,
        names: [&str; N],
    ) -> PyResult<Option<[Option<Bound<'py, PyAny>>; N]>> {
        let mut values = std::array::from_fn(|index| self.argument(index));
        let mut unmatched = self.count().saturating_sub(N);
        if let Some(keywords) = self.keywords()? {
            unmatched += keywords.len();
            for (value, name) in values.iter_mut().zip(names).skip(self.count()) {
                *value = keywords.get_item(name)?;
                unmatched -= usize::from(value.is_some());
            }
        }
        Ok((unmatched == 0).then_some(values))
    }

    /// Passes the call on to the builtin as it was.
    #[inline(always)]
    pub fn original(self) -> Answer<'py> {
        // SAFETY: the GIL is held, and a builtin gives a new reference or sets an error.
        unsafe {
            Bound::from_owned_ptr_or_err(self.py, pass_on(self.site, self.receiver, self.arguments))
        }
    }

    /// Calls the builtin as it was, on the same receiver, with other arguments.
    pub fn original_with(self, arguments: &[&Bound<'py, PyAny>]) -> Answer<'py> {
        let py = self.py;
        let mut pointers = [null_mut(); 2];
        for (index, argument) in arguments.iter().enumerate() {
            pointers[index] = argument.as_ptr();
        }
        let (vector, count) = (pointers.as_ptr(), arguments.len() as Py_ssize_t);
        let tuple;
        let arguments = match self.arguments {
            Arguments::One(_) => Arguments::One(pointers[0]),
            Arguments::Tuple(_) => {
                tuple = PyTuple::new(py, arguments)?;
                Arguments::Tuple(tuple.as_ptr())
            }
            Arguments::TupleAndDict(..) => {
                tuple = PyTuple::new(py, arguments)?;
                Arguments::TupleAndDict(tuple.as_ptr(), null_mut())
            }
            Arguments::Vector(..) => Arguments::Vector(vector, count),
            Arguments::VectorAndNames(..) => Arguments::VectorAndNames(vector, count, null_mut()),
            Arguments::ClassVectorAndNames(class, ..) => {
                Arguments::ClassVectorAndNames(class, vector, count, null_mut())
            }
        };
        Self { arguments, ..self }.original()
    }
}

/// # Safety
/// `arguments` must be live and in the convention of the builtin at `site`.
#[inline(always)]
unsafe fn pass_on(site: &Site, this: Object, arguments: Arguments) -> Object {
    type Two = unsafe extern "C-unwind" fn(Object, Object) -> Object;
    type Three = unsafe extern "C-unwind" fn(Object, Object, Object) -> Object;
    type Fast = unsafe extern "C-unwind" fn(Object, Vector, Py_ssize_t) -> Object;
    type Named = unsafe extern "C-unwind" fn(Object, Vector, Py_ssize_t, Object) -> Object;
    type Method = unsafe extern "C-unwind" fn(Object, Object, Vector, Py_ssize_t, Object) -> Object;
    type Raw = *mut c_void;
    let function = site.original_function();
    // SAFETY: each convention has the signature that it is cast to here.
    outlasting_shutdown(|| unsafe {
        match arguments {
            Arguments::One(a) | Arguments::Tuple(a) => transmute::<Raw, Two>(function)(this, a),
            Arguments::TupleAndDict(a, b) => transmute::<Raw, Three>(function)(this, a, b),
            Arguments::Vector(a, n) => transmute::<Raw, Fast>(function)(this, a, n),
            Arguments::VectorAndNames(a, n, names) => {
                transmute::<Raw, Named>(function)(this, a, n, names)
            }
            Arguments::ClassVectorAndNames(class, a, n, names) => {
                transmute::<Raw, Method>(function)(this, class, a, n, names)
            }
        }
    })
}

/// # Safety
/// As for [`pass_on`], and the caller must be CPython calling that builtin.
#[inline(always)]
unsafe fn enter<H: Hook>(receiver: Object, arguments: Arguments) -> Object {
    let site = H::site();
    // Every interpreter in the process shares the definitions, but not our state or our GIL.
    if !site::is_our_interpreter() {
        // SAFETY: the caller's promise.
        return unsafe { pass_on(site, receiver, arguments) };
    }
    // SAFETY: CPython holds the GIL while it calls a builtin.
    let py = unsafe { Python::assume_attached() };
    let call = Call {
        py,
        site,
        receiver,
        arguments,
    };
    let answer = catch_unwind(AssertUnwindSafe(|| H::answer(call)));
    match answer.unwrap_or_else(|panic| Err(errors::from_panic(py, &*panic))) {
        Ok(value) => value.into_ptr(),
        Err(error) => {
            error.restore(py);
            null_mut()
        }
    }
}

/// The C function that answers for `H` in the convention `flags`, if that is one we know.
pub fn entry_point<H: Hook>(flags: c_int) -> Option<*mut c_void> {
    macro_rules! entry {
        ($convention:ident($($name:ident: $kind:ty),*)) => {{
            unsafe extern "C" fn entry<H: Hook>(receiver: Object, $($name: $kind),*) -> Object {
                // SAFETY: it is installed only in a definition with this convention.
                unsafe { enter::<H>(receiver, Arguments::$convention($($name),*)) }
            }
            Some(entry::<H> as *mut c_void)
        }};
    }
    /// In the stable ABI, though pyo3 leaves it out.
    const METH_METHOD: c_int = 0x200;
    const TUPLE_AND_DICT: c_int = ffi::METH_VARARGS | ffi::METH_KEYWORDS;
    const VECTOR_AND_NAMES: c_int = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;
    const WITH_CLASS: c_int = VECTOR_AND_NAMES | METH_METHOD;
    match flags & !(ffi::METH_CLASS | ffi::METH_COEXIST) {
        ffi::METH_NOARGS | ffi::METH_O => entry!(One(argument: Object)),
        ffi::METH_VARARGS => entry!(Tuple(tuple: Object)),
        TUPLE_AND_DICT => entry!(TupleAndDict(tuple: Object, dict: Object)),
        ffi::METH_FASTCALL => entry!(Vector(vector: Vector, count: Py_ssize_t)),
        VECTOR_AND_NAMES => {
            entry!(VectorAndNames(vector: Vector, count: Py_ssize_t, names: Object))
        }
        WITH_CLASS => entry!(ClassVectorAndNames(
            class: Object, vector: Vector, count: Py_ssize_t, names: Object
        )),
        _ => None,
    }
}
