//! The programs and libraries in this process, looked at without the loader's lock.
//!
//! `dladdr` and `dlsym` take that lock, so they can deadlock in a signal handler, or under a lock
//! that a thread inside `dlopen` is waiting for.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ops::Range;
use core::ptr::null_mut;

use libc::Elf64_Sym;

use crate::next::Next;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// The public start of glibc's `link_map`.
#[repr(C)]
pub struct Object {
    base: usize,
    path: *const c_char,
    dynamic: *const [usize; 2],
}

type FindObject = unsafe extern "C" fn(*const c_void, *mut [usize; 16]) -> c_int;
static FIND_OBJECT: Next = Next::new("_dl_find_object\0");
at_load!({
    FIND_OBJECT.find();
});

impl Object {
    /// # Safety
    /// `address` is in use for as long as the result is, so its object is not unloaded.
    pub unsafe fn at<'a>(address: *const c_void) -> Option<&'a Self> {
        const RTLD_DL_LINKMAP: c_int = 2;
        let (mut found, mut object) = ([0; 16], null_mut());
        // SAFETY: `found` is larger than what either function fills. The fourth word of a
        // `dl_find_object` is the object.
        unsafe {
            match core::mem::transmute::<*mut c_void, Option<FindObject>>(FIND_OBJECT.found()) {
                Some(find) if find(address, &mut found) == 0 => object = found[3] as _,
                Some(_) => {}
                // glibc 2.34 has no way but the lock.
                None => {
                    _ = libc::dladdr1(
                        address,
                        found.as_mut_ptr().cast(),
                        &mut object,
                        RTLD_DL_LINKMAP,
                    )
                }
            }
            object.cast::<Self>().as_ref()
        }
    }

    pub fn file_name(&self) -> &[u8] {
        // SAFETY: the loader keeps the path with the object.
        let path = unsafe { CStr::from_ptr(self.path) }.to_bytes();
        path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
    }

    fn table<T>(&self, tag: usize) -> Option<*const T> {
        // SAFETY: the entries end with a tag of 0.
        let entries = (0..).map(|index| unsafe { *self.dynamic.add(index) });
        let [_, address] = entries
            .take_while(|entry| entry[0] != 0)
            .find(|entry| entry[0] == tag)?;
        // The loader has added the base already, unless the entries are read-only.
        Some(
            (if address < self.base {
                self.base + address
            } else {
                address
            }) as *const T,
        )
    }

    /// The addresses of the symbol `name`, if this object exports it.
    pub fn symbol(&self, name: &CStr) -> Option<Range<usize>> {
        let (names, symbols) = (
            self.table::<c_char>(DT_STRTAB)?,
            self.table::<Elf64_Sym>(DT_SYMTAB)?,
        );
        let hashes = self.table::<u32>(DT_GNU_HASH)?;
        let mix = |hash: u32, &byte: &u8| hash.wrapping_mul(33).wrapping_add(byte.into());
        let hash = name.to_bytes().iter().fold(5381, mix);
        // SAFETY: the loader reads these tables in the same way. After a head of four words and a
        // filter come the buckets, and then each symbol's hash, whose lowest bit ends its chain.
        unsafe {
            let word = |index: usize| *hashes.add(index) as usize;
            let (bucket_count, first, buckets) = (word(0), word(1), 4 + 2 * word(2));
            let start = word(buckets + (hash as usize).checked_rem(bucket_count)?);
            for index in Some(start).filter(|&start| start != 0)?.. {
                let (own_hash, symbol) = (
                    word(buckets + bucket_count + index - first),
                    &*symbols.add(index),
                );
                if own_hash | 1 == hash as usize | 1
                    && CStr::from_ptr(names.add(symbol.st_name as usize)) == name
                {
                    let address = self.base + symbol.st_value as usize;
                    return Some(address..address + symbol.st_size as usize);
                }
                if own_hash & 1 != 0 {
                    break;
                }
            }
        }
        None
    }
}
