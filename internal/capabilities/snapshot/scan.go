package snapshot

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/backstay/backstay/internal/system/unix"
)

// Opening a file or listing a folder costs about as much as reading this many bytes.
const openCostBytes = 8 << 10

// folder is one folder on disk during a Take.
type folder struct {
	path  string
	depth int
	inGit bool
	inode int64
	mode  fs.FileMode
	index int // among its parent's nodes
	was   struct {
		mode fs.FileMode
		tree ID
	} // in its parent's record

	record  *record
	err     error
	folders []*folder
	nodes   []node  // nil while the record describes it, which is the rule
	stamps  []stamp // its own, then one a node
}

func (f *folder) addFolder(name string, index int, inode int64, was *Entry) {
	sub := &folder{path: join(f.path, name), depth: f.depth + 1, inGit: f.inGit || name == ".git", inode: inode, index: index}
	sub.was.mode, sub.was.tree = was.Mode, was.Content
	f.folders = append(f.folders, sub)
}

// thaw takes the nodes from the record, so that one can be changed.
func (f *folder) thaw() {
	f.nodes, _ = decodeTree(f.record.tree) // the memo's checksum vouches for it
	f.stamps = make([]stamp, len(f.nodes)+1)
	for i := range f.stamps {
		f.stamps[i] = f.record.stamp(i)
	}
}

// scanner is one worker.
type scanner struct {
	*taking
	listing []byte
}

func (s *scanner) scan(ctx context.Context, f *folder) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var st unix.Stat_t
	dir, err := s.open(f, &st)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if f.record = s.records[f.path]; f.record == nil {
		f.record = &record{}
	}
	own := stampOf(&st)
	f.mode = fileMode(modeOf(&st))
	if f.depth == 0 {
		s.device, s.stampsFolders = deviceOf(&st), stampsFolders(dir)
	}
	sameNames := own == f.record.stamp(0) && s.stampsFolders && deviceOf(&st) == s.device
	if sameNames && s.trusted && s.confirm(dir, f) {
		return nil
	}
	f.folders = nil
	old, _ := decodeTree(f.record.tree)
	if sameNames {
		f.nodes = append([]node{}, old...)
	} else if f.nodes, err = s.list(dir); err != nil {
		return err
	}
	f.stamps = append(make([]stamp, 0, 1+len(f.nodes)), own.settled(s.began))
	if f.stamps[0] != f.record.stamp(0) && f.stamps[0] != (stamp{}) {
		s.saving.Add(openCostBytes)
	}
	s.examineAll(dir, f, old)
	return nil
}

// confirm is the quick way through a folder in which nothing has changed: one lstat a
// file, and no nodes. It gives up at the first doubt.
func (s *scanner) confirm(dir int, f *folder) bool {
	var files, bytes int64
	var st unix.Stat_t
	d := decoder{rest: f.record.tree}
	d.take(1)
	for i := 0; d.rest != ""; i++ {
		var n node
		d.node(&n)
		old := known{n.Entry, f.record.stamp(i + 1)}
		switch {
		case d.failed || n.Kind == Skipped || s.excludes(f, n.name):
			return false
		case n.Kind == Dir:
			if s.refuseFolder(f, n.name) != "" {
				return false
			}
			f.addFolder(n.name, i, old.stamp.inode, &n.Entry)
		case lstatAt(dir, n.name, &st) != nil || !old.describes(&st) || s.refuse(f, n.name, &st) != "":
			return false
		default:
			files, bytes = files+1, bytes+n.Size
		}
	}
	s.tally.add(files, bytes)
	return true
}

// open tries the whole path at once. If that gives another inode than its parent
// showed, a symlink may have been swapped in on the way.
func (s *scanner) open(f *folder, st *unix.Stat_t) (int, error) {
	dir, err := openAt(s.root, cmp.Or(f.path, "."), folderFlags)
	if err != nil || unix.Fstat(dir, st) == nil && (f.depth == 0 || int64(st.Ino) == f.inode) {
		return dir, err
	}
	unix.Close(dir)
	if dir, err = enter(s.root, f.path); err != nil {
		return -1, err
	}
	if err = unix.Fstat(dir, st); err != nil {
		unix.Close(dir)
	}
	return dir, err
}

// list returns nodes that have only their names.
func (s *scanner) list(dir int) ([]node, error) {
	if s.listing == nil {
		s.listing = make([]byte, 16<<10)
	}
	names, err := namesIn(dir, s.listing)
	slices.Sort(names)
	nodes := make([]node, 0, len(names))
	for _, name := range slices.Compact(names) {
		if !isDraft(name) {
			nodes = append(nodes, node{name: name})
		}
	}
	return nodes, err
}

func (s *scanner) examineAll(dir int, f *folder, old []node) {
	var files, bytes int64
	for i := range f.nodes {
		var was known
		if j, found := search(old, f.nodes[i].name); found {
			was = known{old[j].Entry, f.record.stamp(j + 1)}
		}
		now := s.examine(dir, f, i, was)
		f.nodes[i].Entry, f.stamps = now.Entry, append(f.stamps, now.stamp)
		if now.Kind == File || now.Kind == Symlink {
			files, bytes = files+1, bytes+now.Size
		}
	}
	s.tally.add(files, bytes)
}

// known is an entry, and the stamp that vouches for it.
type known struct {
	Entry
	stamp stamp
}

func (k *known) describes(st *unix.Stat_t) bool {
	if k.stamp != stampOf(st) {
		return false
	}
	if fileType(st) == unix.S_IFLNK {
		return k.Kind == Symlink
	}
	return k.Kind == File && k.Size == st.Size && k.Mode == fileMode(modeOf(st))
}

func (s *scanner) examine(dir int, f *folder, i int, old known) known {
	name := f.nodes[i].name
	skip := func(why string) known { return known{Entry: s.skip(join(f.path, name), why)} }
	if s.excludes(f, name) {
		return skip(WhyExcluded)
	}
	var st unix.Stat_t
	if err := lstatAt(dir, name, &st); err != nil {
		return skip(whyUnreadable(err))
	}
	switch why := s.refuse(f, name, &st); {
	case why != "":
		return skip(why)
	case fileType(&st) == unix.S_IFDIR:
		f.addFolder(name, i, int64(st.Ino), &old.Entry)
		return known{Entry{Kind: Dir}, stamp{inode: int64(st.Ino)}}
	case old.describes(&st) && (s.trusted || s.batch.Holds(old.piece())):
		return old
	case fileType(&st) == unix.S_IFLNK:
		link, err := readLinkAt(dir, name)
		if err != nil {
			return skip(whyUnreadable(err))
		}
		return known{Entry{Kind: Symlink, Link: link}, stampOf(&st).settled(s.began)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread = append(s.unread, unread{f, i, st.Size, stampOf(&st), fileMode(modeOf(&st))})
	return known{Entry: Entry{Kind: Skipped, Why: "not read yet"}}
}

func (t *taking) excludes(parent *folder, name string) bool {
	return len(t.excluded) > 0 && t.excluded[join(parent.path, name)]
}

// refuse says why a path is not to be saved, if it is not.
func (t *taking) refuse(parent *folder, name string, st *unix.Stat_t) string {
	switch fileType(st) {
	case unix.S_IFREG:
		if t.MaxFileBytes > 0 && st.Size > t.MaxFileBytes {
			return WhyTooLarge
		}
		return ""
	case unix.S_IFDIR:
		return t.refuseFolder(parent, name)
	case unix.S_IFLNK:
		return ""
	case unix.S_IFSOCK:
		return "a socket"
	case unix.S_IFIFO:
		return "a FIFO"
	}
	return "a device"
}

func (t *taking) refuseFolder(parent *folder, name string) string {
	switch {
	case !parent.inGit && slices.Contains(t.SkipFolders, name):
		return WhyRebuildable
	case parent.depth >= MaxDepth:
		return WhyTooDeep
	}
	return ""
}
