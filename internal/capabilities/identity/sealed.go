package identity

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"filippo.io/age/armor"

	"github.com/backstay/backstay/internal/pure/keylog"
	"github.com/backstay/backstay/internal/pure/page"
)

// Seal makes the backup of an identity: an armored age file of its master secret and its log.
func Seal(master keylog.Secret, l keylog.Log, recipients []string, passphrase string) ([]byte, error) {
	var to []age.Recipient
	for i, text := range recipients {
		parsed, err := age.ParseRecipients(bytes.NewReader([]byte(text)))
		if err != nil { // its words would quote what may be a secret key
			return nil, fmt.Errorf("recipient %d is not a public age key, which begins with age1", i+1)
		}
		to = append(to, parsed...)
	}
	if len(to) == 0 {
		recipient, err := age.NewScryptRecipient(passphrase)
		if err != nil {
			return nil, err
		}
		to = append(to, recipient)
	}
	var file bytes.Buffer
	armored := armor.NewWriter(&file)
	plain, err := age.Encrypt(armored, to...)
	if err != nil {
		return nil, err
	}
	_, err = fmt.Fprintf(plain, "# The master secret and the key log of %s\n%s%s", l.ID, master.Text(), keylog.Text(l.Lines...))
	err = errors.Join(err, plain.Close(), armored.Close())
	return file.Bytes(), err
}

const binaryStart = "age-encryption.org/"

// IsSealed reports whether a file is age's.
func IsSealed(file []byte) bool {
	return bytes.HasPrefix(file, []byte(binaryStart)) || bytes.Contains(page.Normalize(file), []byte(armor.Header))
}

// byPassphrase asks for one only if the file has one.
type byPassphrase func() (string, error)

func (ask byPassphrase) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if len(stanzas) != 1 || stanzas[0].Type != "scrypt" {
		return nil, age.ErrIncorrectIdentity
	}
	passphrase, err := ask()
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	if err != nil {
		return nil, err
	}
	key, err := identity.Unwrap(stanzas)
	if errors.Is(err, age.ErrIncorrectIdentity) {
		err = errors.New("the passphrase is wrong")
	}
	return key, err
}

// Unseal decrypts it, also after a mail program or an editor has had it.
func Unseal(file []byte, keys []age.Identity, passphrase func() (string, error)) ([]byte, error) {
	var from io.Reader = bytes.NewReader(file)
	if !bytes.HasPrefix(file, []byte(binaryStart)) {
		_, text, _ := bytes.Cut(page.Normalize(file), []byte(armor.Header))
		text, _, _ = bytes.Cut(text, []byte(armor.Footer))
		from = armor.NewReader(bytes.NewReader(fmt.Appendf(nil, "%s\n%s\n%s\n", armor.Header, bytes.Join(bytes.Fields(text), []byte("\n")), armor.Footer)))
	}
	plain, err := age.Decrypt(from, append(keys, byPassphrase(passphrase))...)
	if _, unmatched := errors.AsType[*age.NoIdentityMatchError](err); unmatched {
		return nil, errors.New("it is encrypted to an age key that was not given; name that key's file with --key-file")
	} else if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}
