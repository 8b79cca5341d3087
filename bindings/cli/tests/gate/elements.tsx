const first = <T,>(items: T[]) => items[0];
const last = <T extends object>(items: T[]) => items[Date.now() % 2]; // REAL

export const Note = ({ count }) => (
  <>
    <p title="Date.now()" className='a > b'>Don't call Date.now() or setTimeout, see http://example.com</p>
    <Stamp at={Date.now() /* REAL */} />
    {count < 2 && <b>it's "new Date()"</b>}
    {/* tickline: allow */}
    <i>{new Date().getFullYear()}</i>
    <i>it's {new Date().getFullYear() /* REAL */}</i>
  </>
);

export const due = (count) => count < 2 || count > Date.now(); // REAL
