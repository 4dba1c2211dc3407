/* The native methods of Native.java. */
#include <jni.h>

JNIEXPORT void Java_Native_spin(JNIEnv *environment, jclass class);
JNIEXPORT void Java_Native_enter(JNIEnv *environment, jclass class);

JNIEXPORT void Java_Native_spin(JNIEnv *environment, jclass class)
{
    (void)environment;
    (void)class;
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

JNIEXPORT void Java_Native_enter(JNIEnv *environment, jclass class)
{
    jmethodID method = (*environment)->GetStaticMethodID(environment, class, "callBack", "()V");

    (*environment)->CallStaticVoidMethod(environment, class, method);
}
