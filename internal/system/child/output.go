package child

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/backstay/backstay/internal/system/unix"
)

const (
	// lingerTime is how long output is awaited from what a command left running.
	lingerTime = 500 * time.Millisecond
	// maxPipeBytes is the most that Linux lets an ordinary user's pipe hold.
	maxPipeBytes = 1 << 20
)

// output copies a pipe to its reader and keeps the start of it.
type output struct {
	pipe        *os.File
	to          io.Writer
	kept        []byte
	limit       int
	cut         bool
	undelivered error
	done        chan struct{}
}

func relay(pipe *os.File, to io.Writer, limit int) *output {
	o := &output{pipe: pipe, to: to, limit: limit, done: make(chan struct{})}
	go func() {
		defer close(o.done)
		buffer := make([]byte, 32<<10)
		for {
			n, err := pipe.Read(buffer)
			o.take(buffer[:n])
			if errors.Is(err, os.ErrDeadlineExceeded) {
				o.drain(buffer)
			}
			if err != nil {
				return
			}
		}
	}()
	return o
}

// take goes on after the reader has left: cutting an action off because nobody
// is listening would turn a result into an unknown.
func (o *output) take(data []byte) {
	room := o.limit - len(o.kept)
	o.kept = append(o.kept, data[:min(room, len(data))]...)
	o.cut = o.cut || len(data) > room
	if o.to != nil && o.undelivered == nil && len(data) > 0 {
		_, o.undelivered = o.to.Write(data)
	}
}

// drain takes what is already in the pipe, which a slow reader may have left
// there past the deadline.
func (o *output) drain(buffer []byte) {
	raw, err := o.pipe.SyscallConn()
	if err != nil {
		o.cut = true
		return
	}
	_ = raw.Control(func(fd uintptr) {
		for total := 0; total <= maxPipeBytes; {
			n, err := unix.Read(int(fd), buffer)
			if err != nil {
				break
			}
			if n == 0 {
				return
			}
			o.take(buffer[:n])
			total += n
		}
		o.cut = true // something still holds the pipe open
	})
}

func (o *output) finish() (kept []byte, cut bool, undelivered error) {
	_ = o.pipe.SetReadDeadline(time.Now().Add(lingerTime))
	<-o.done
	return o.kept, o.cut, o.undelivered
}
